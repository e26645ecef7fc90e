//! Small values as the schedulers print them.

use crate::model::{Exit, State};

/// Whether the text is one of the words that stand for "no value".
#[inline]
pub fn is_absent(text: &str) -> bool {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    match text.len() {
        0 => true,
        2 => text == "--",
        3 => is("N/A") || text == "NaT" || text == "NaN",
        4 => is("None") || is("NULL"),
        6 => is("(null)") || is("[NONE]") || is("\"None\""),
        7 => is("Unknown"),
        13 => is("None assigned"),
        _ => false,
    }
}

/// The text, or nothing when it stands for "no value".
pub fn present(text: &str) -> &str {
    if is_absent(text) { "" } else { text }
}

pub fn owned(text: &str) -> Option<String> {
    (!is_absent(text)).then(|| text.to_owned())
}

/// `12` from a spreadsheet's `12.0`.
pub fn whole(number: &str) -> &str {
    number.strip_suffix(".0").unwrap_or(number)
}

/// `name` from `name(1000)` or `name@host`.
pub fn user_name(text: &str) -> &str {
    present(text.split(['(', '@']).next().unwrap_or(text))
}

/// Seconds from `[D-]HH:MM:SS`, `MM:SS[.mmm]` or Maui's `D:HH:MM:SS`.
pub fn duration(text: &str) -> Option<u32> {
    let (mut days, mut total, mut field, mut colons) = (0u64, 0u64, None::<u64>, 0);
    for byte in text.bytes().take_while(|&byte| byte != b'.').take(24) {
        match byte {
            b'0'..=b'9' => {
                field = Some(field.unwrap_or(0).checked_mul(10).filter(|n| *n < 1 << 32)? + u64::from(byte - b'0'))
            }
            b'-' if colons == 0 => days = field.take()?,
            b':' if colons == 2 => (days, total) = (total / 60, total % 60 * 60 + field.take()?),
            b':' => (total, colons) = (total * 60 + field.take()?, colons + 1),
            _ => return None,
        }
    }
    (colons > 0).then_some(days * 86400 + total * 60 + field?)?.try_into().ok()
}

/// Slurm's `status:signal`.
pub fn exit(text: &str) -> Option<Exit> {
    if text == "0:0" {
        return Some(Exit::default());
    }
    let (code, signal) = text.split_once(':')?;
    Some(Exit { code: code.parse().ok()?, signal: signal.parse().ok()? })
}

/// A job state, the word itself when it is unknown, and the uid in `CANCELLED by 5120`.
pub fn state(text: &str) -> Option<(State, &str, &str)> {
    let (word, tail) = text.bytes().position(|byte| byte == b' ').map_or((text, ""), |space| text.split_at(space));
    match (State::parse(word), tail.trim_start()) {
        (Some(state), "" | "+") => Some((state, "", "")),
        (Some(State::Cancelled), tail) if tail.starts_with(['b', 'B']) && tail.split_whitespace().count() <= 2 => {
            Some((State::Cancelled, "", tail.split_whitespace().nth(1).filter(|uid| !uid.ends_with('+')).unwrap_or("")))
        }
        (None, "")
            if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase() || b"_+?".contains(&byte)) =>
        {
            Some((State::Other, word, ""))
        }
        _ => None,
    }
}

/// The text between two marks; to the end when the second is missing.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let rest = text.split_once(open)?.1;
    Some(rest.split_once(close).map_or(rest, |(inside, _)| inside))
}

/// The first word after a mark.
pub fn word_after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.split_once(mark)?.1.split_whitespace().next()
}

pub fn list(text: &str) -> Vec<String> {
    present(text).split([',', '[', ']']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(duration("2-03:04:05"), Some(183_845));
        assert_eq!(duration("2:03:04:05"), Some(183_845));
        assert_eq!(duration("04:05.250"), Some(245));
        assert_eq!(duration("144:00:00"), Some(518_400));
        for unknown in ["UNLIMITED", "Partition_Limit", "30-00:00:+", "", "12"] {
            assert_eq!(duration(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn states() {
        assert_eq!(state("CANCELLED by 5120"), Some((State::Cancelled, "", "5120")));
        assert_eq!(state("OUT_OF_ME+"), Some((State::OutOfMemory, "", "")));
        assert_eq!(state("node_fail"), Some((State::NodeFail, "", "")));
        assert_eq!(state("LEVITATING"), Some((State::Other, "LEVITATING", "")));
        assert_eq!(state("2024-01-01"), None);
    }
}
