//! Dates as schedulers, syslog, spreadsheets and people spell them.

use chrono::{Month, NaiveTime, Weekday};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum DateOrder {
    #[strum(serialize = "dmy")]
    DayFirst,
    #[strum(serialize = "mdy")]
    MonthFirst,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadTime {
    #[error(
        "is not a date and time (if it is Slurm's and SLURM_TIME_FORMAT is set, unset that and save the output again)"
    )]
    Unreadable,
    #[error("could be day/month or month/day: say which with --date-order dmy or mdy")]
    DayOrMonth,
    #[error("does not exist in {0}, where daylight saving skips that hour: give the file's zone with --tz")]
    Skipped(crate::model::Zone),
}

#[derive(Debug, Default, PartialEq)]
pub struct DateText {
    pub year: Option<i32>,
    pub month: u32,
    pub day: u32,
    pub weekday: Option<Weekday>,
    pub time: NaiveTime,
    pub has_seconds: bool,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

fn offset_seconds(text: &str) -> Option<i64> {
    let sign = if text.strip_prefix('+').is_some() { 1 } else { text.strip_prefix('-').map(|_| -1)? };
    let digits = text[1..].replace(':', "");
    let number: i64 = digits.parse().ok()?;
    match digits.len() {
        2 => Some(sign * number * 3600),
        4 => Some(sign * (number / 100 * 3600 + number % 100 * 60)),
        _ => None,
    }
}

impl DateText {
    /// `order` is asked only when the text itself leaves day and month open.
    pub fn parse(text: &str, order: impl FnOnce() -> Option<DateOrder>) -> Result<DateText, BadTime> {
        let (mut found, numbers, named_month, dotted) = Self::pieces(text).ok_or(BadTime::Unreadable)?;
        let full_year = |year: u32| {
            Some(if year < 70 {
                year + 2000
            } else if year < 100 {
                year + 1900
            } else {
                year
            } as i32)
        };
        (found.year, found.month, found.day) = match (named_month, &numbers[..]) {
            (Some(month), &[day]) if found.has_seconds => (None, month, day),
            (Some(month), &[year, day]) if year > 31 => (full_year(year), month, day),
            (Some(month), &[day, year]) => (full_year(year), month, day),
            (None, &[packed]) if packed > 19_000_000 => (full_year(packed / 10000), packed / 100 % 100, packed % 100),
            (None, &[year, month, day]) if year > 31 => (full_year(year), month, day),
            (None, &[first, second, ref year @ ..]) if year.len() == 1 || (year.is_empty() && found.has_seconds) => {
                let day_first = match () {
                    _ if first > 12 || dotted => true,
                    _ if second > 12 || first == second => false,
                    _ => order().ok_or(BadTime::DayOrMonth)? == DateOrder::DayFirst,
                };
                let year = year.first().copied().and_then(full_year);
                if day_first { (year, second, first) } else { (year, first, second) }
            }
            _ => return Err(BadTime::Unreadable),
        };
        Ok(found)
    }

    /// Everything but the meaning of the date's numbers: those, the month if named, and whether dots part them.
    fn pieces(text: &str) -> Option<(DateText, Vec<u32>, Option<u32>, bool)> {
        let colon = text.find(':')?;
        let start = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let after = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
        let clock = text[start..text.len() - after.len()].split(['.', ',']).next()?;
        let mut fields = clock.split(':').map(|field| field.parse::<u32>().ok());
        let (mut hour, minute, second) = (fields.next()??, fields.next()??, fields.next());

        let mut found = DateText { has_seconds: second.is_some(), ..DateText::default() };
        let (mut numbers, mut month) = (Vec::new(), None);
        let date = text[..start].strip_suffix(['T', 't']).unwrap_or(&text[..start]);
        for word in date.split([' ', '-', '/', '.', ',', '_']).filter(|word| !word.is_empty()) {
            if let Ok(number) = word.parse() {
                numbers.push(number);
            } else if let Ok(name) = word.parse::<Month>() {
                month = Some(name.number_from_month());
            } else {
                found.weekday = Some(word.parse().ok()?);
            }
        }
        for word in after.split_whitespace() {
            match word.to_ascii_uppercase().as_str() {
                "AM" => hour %= 12,
                "PM" => hour = hour % 12 + 12,
                // `date` prints the local zone's name before the year; only a name at the end is taken at its word.
                "Z" | "UTC" | "GMT" if after.trim_end().ends_with(word) => found.offset = found.offset.or(Some(0)),
                name if name.len() <= 5 && name.bytes().all(|byte| byte.is_ascii_alphabetic()) => {}
                _ if word.starts_with(['+', '-']) => found.offset = Some(offset_seconds(word)?),
                _ => numbers.push(word.parse().ok().filter(|year| (1970..2200).contains(year))?),
            }
        }
        found.time = NaiveTime::from_hms_opt(hour, minute, second.unwrap_or(Some(0))?)?;
        Some((found, numbers, month, date.contains('.')))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let spellings = [
            "2022-11-19T17:52:26",
            "2022-11-19 17:52:26.123",
            "2022/11/19 17:52:26",
            "19.11.2022 17:52:26",
            "11/19/22 5:52:26 PM",
            "19-Nov-2022 17:52:26",
            "November 19, 2022 17:52:26",
            "Sat Nov 19 17:52:26 HKT 2022",
        ];
        for text in spellings {
            let date = DateText::parse(text, || None).unwrap();
            assert_eq!(
                (date.year, date.month, date.day, date.time.to_string().as_str()),
                (Some(2022), 11, 19, "17:52:26"),
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_unclear_is_not_guessed() {
        assert_eq!(DateText::parse("01/02/2024 10:00:00", || None), Err(BadTime::DayOrMonth));
        assert_eq!(DateText::parse("Ystday 17:52", || None), Err(BadTime::Unreadable));
        assert_eq!(DateText::parse("17:52:26", || None), Err(BadTime::Unreadable));
    }
}
