//! Slurm host lists such as `rk2-[08-10],big[1,4]`.

use std::fmt::Write;

use itertools::Itertools;

/// Four times the node count of the largest machines.
pub const MAX_HOSTS: usize = 1 << 19;
const MAX_NAME: usize = 255;

#[derive(Debug, Default, PartialEq)]
pub struct Hosts {
    pub names: Vec<String>,
    /// The text was cut or damaged, so there are more hosts than `names`.
    pub partial: bool,
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    text.split(move |c: char| {
        inside = c == '[' || (inside && c != ']');
        !inside && (c == ',' || c.is_whitespace())
    })
    .filter(|item| !item.is_empty())
}

/// `(low, high, width)` for each range in a bracket.
fn ranges(bracket: &str) -> impl Iterator<Item = Option<(u64, u64, usize)>> {
    bracket.split(',').map(|range| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let (from, to) = (low.parse().ok()?, high.parse().ok()?);
        (from <= to && low.len() <= 20).then_some((from, to, low.len()))
    })
}

fn count_item(item: &str) -> Option<u64> {
    let mut count = 1u64;
    for piece in item.split('[').skip(1) {
        let mut sizes =
            ranges(piece.split_once(']')?.0).map(|range| range.map(|(from, to, _)| (to - from).saturating_add(1)));
        count = count.saturating_mul(sizes.fold_options(0, u64::saturating_add)?);
    }
    Some(count)
}

/// How many hosts the whole items name, without expanding them.
pub fn count(text: &str) -> u64 {
    items(text).filter_map(count_item).fold(0, u64::saturating_add)
}

fn expand_item(item: &str) -> Option<Vec<String>> {
    let mut pieces = item.split('[');
    let mut names = vec![pieces.next().filter(|prefix| prefix.len() <= MAX_NAME)?.to_owned()];
    for piece in pieces {
        let (bracket, tail) = piece.split_once(']')?;
        if names.first()?.len() + tail.len() > MAX_NAME {
            return None;
        }
        let ranges: Vec<_> = ranges(bracket).collect::<Option<_>>()?;
        let numbers = ranges.iter().flat_map(|&(from, to, width)| (from..=to).map(move |n| (n, width)));
        names = names
            .iter()
            .cartesian_product(numbers)
            .map(|(head, (n, width))| format!("{head}{n:0width$}{tail}"))
            .collect();
    }
    Some(names)
}

/// A list that ends in `+` was cut by a table: its last item proves nothing and is left out.
pub fn expand(text: &str) -> Hosts {
    let mut hosts = Hosts { names: Vec::new(), partial: count(text) > MAX_HOSTS as u64 };
    if !hosts.partial {
        for item in items(text) {
            match count_item(item).filter(|_| !item.ends_with('+')).and_then(|_| expand_item(item)) {
                Some(names) => hosts.names.extend(names),
                None => hosts.partial = true,
            }
        }
    }
    hosts
}

/// The host, when the list names exactly one.
pub fn only(text: &str) -> Option<&str> {
    (!text.is_empty() && !text.contains(['[', ',', '+', ' '])).then_some(text)
}

/// Splits `cn007` into `cn` and `007`.
fn split_number(name: &str) -> (&str, &str) {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    name.split_at(name.len() - if digits > 18 { 0 } else { digits })
}

/// Orders `cn2` before `cn10`.
pub fn natural(name: &str) -> (&str, usize, &str) {
    let (prefix, digits) = split_number(name);
    (prefix, digits.len(), digits)
}

pub fn compress<S: AsRef<str>>(names: &[S]) -> String {
    let sorted = names.iter().map(|name| natural(name.as_ref())).sorted().dedup().collect_vec();
    let mut groups = sorted.chunk_by(|a, b| a.0 == b.0 && a.1 > 0 && b.1 > 0).map(|group| {
        let prefix = group[0].0;
        if let [(_, _, digits)] = group {
            return format!("{prefix}{digits}");
        }
        let follows = |a: &str, b: &str| a.len() == b.len() && a.parse::<u64>().map(|n| n + 1) == b.parse();
        let mut text = format!("{prefix}[");
        for run in group.chunk_by(|a, b| follows(a.2, b.2)) {
            let _ = match run {
                [first, .., last] => write!(text, "{}-{},", first.2, last.2),
                _ => write!(text, "{},", run[0].2),
            };
        }
        text.pop();
        text + "]"
    });
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_padding_and_multiplies_brackets() {
        assert_eq!(expand("rk2-[08-10],big[1,4]").names, ["rk2-08", "rk2-09", "rk2-10", "big1", "big4"]);
        assert_eq!(expand("r[0-1]b[9-10].x").names, ["r0b9.x", "r0b10.x", "r1b9.x", "r1b10.x"]);
    }

    #[test]
    fn a_cut_list_is_partial() {
        assert_eq!(expand("a1,rk[01-0+"), Hosts { names: vec!["a1".into()], partial: true });
        assert_eq!(expand("large-mem+"), Hosts { names: vec![], partial: true });
    }

    #[test]
    fn a_huge_list_is_never_expanded() {
        assert_eq!(expand("a[0-99999]b[0-99999]c[0-18446744073709551615]"), Hosts { names: vec![], partial: true });
    }

    #[test]
    fn random_sets_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let name = |rng: &mut fastrand::Rng| match ["cn", "r1n", "gpu-", "login"][rng.usize(..4)] {
                "login" => "login".to_owned(),
                prefix => format!("{prefix}{:0width$}", rng.u32(..120), width = rng.usize(..4)),
            };
            let names = (0..rng.usize(..60)).map(|_| name(&mut rng)).sorted().dedup().collect_vec();
            assert_eq!(expand(&compress(&names)).names.into_iter().sorted().collect_vec(), names);
        }
    }
}
