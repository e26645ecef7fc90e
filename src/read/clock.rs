//! Turns the times in a source into instants, minding zones, daylight saving and missing years.

use chrono::{Datelike, LocalResult, NaiveDate, NaiveDateTime, TimeZone};

use super::date_text::{BadTime, DateOrder, DateText};
use super::sink::Context;
use super::values::{is_absent, whole};
use crate::model::{Basis, DAY, HOUR, Record, Time, Zone};

/// Covers four months of hours, so that even shuffled rows rarely miss.
const CACHED_HOURS: usize = 4096;

pub struct Clock<'c> {
    context: &'c Context<'c>,
    zone: Zone,
    /// The text up to the hour, and when that hour began. Zone look-ups would otherwise dominate an import.
    hours: Vec<(u128, Time, Basis)>,
    /// The least trustworthy basis among the times read since the last record.
    basis: Basis,
    read_a_repeated_hour: bool,
    /// The last log stamp, while a log is inside the hour that daylight saving repeats.
    pub last_repeated_stamp: Option<Time>,
    pub guessed_year: bool,
}

fn two_digits(tens: u8, ones: u8) -> Option<i64> {
    (matches!(tens, b'0'..=b'5') && ones.is_ascii_digit()).then(|| i64::from((tens - b'0') * 10 + (ones - b'0')))
}

/// Splits `2022-11-19T17:52:26` into a key for `2022-11-19T17` and the seconds past that hour.
fn hour_and_rest(text: &str) -> Option<(u128, i64)> {
    let [hour @ .., b':', m1, m2, b':', s1, s2] = text.as_bytes() else { return None };
    // Its first and last eight bytes are all of it.
    let key = u128::from(u64::from_le_bytes(*hour.first_chunk()?)) << 64
        | u128::from(u64::from_le_bytes(*hour.last_chunk()?));
    (hour.len() <= 16).then_some((key, two_digits(*m1, *m2)? * 60 + two_digits(*s1, *s2)?))
}

impl<'c> Clock<'c> {
    pub fn new(context: &'c Context<'c>, zone: Zone) -> Self {
        Clock {
            context,
            zone,
            hours: Vec::new(),
            basis: Basis::Absolute,
            read_a_repeated_hour: false,
            last_repeated_stamp: None,
            guessed_year: false,
        }
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    pub fn set_zone(&mut self, zone: Zone) {
        if zone != self.zone {
            self.zone = zone;
            self.hours.clear();
        }
    }

    /// A time in a table or a field; None for the words that stand for "no time".
    #[inline]
    pub fn read(&mut self, text: &str) -> Result<Option<Time>, BadTime> {
        self.read_in_order(text, None)
    }

    /// For fields whose loss does no harm.
    pub fn lenient(&mut self, text: &str) -> Option<Time> {
        self.read(text).ok().flatten()
    }

    /// A look at a later log stamp, which leaves the log's position alone.
    pub fn lenient_month_first(&mut self, text: &str) -> Option<Time> {
        self.read_in_order(text, Some(DateOrder::MonthFirst)).ok().flatten()
    }

    /// The stamp of a log line. Logs only move forward, which tells the two passes of a repeated hour apart.
    pub fn stamp(&mut self, text: &str) -> Result<Time, BadTime> {
        let whole_seconds = match text.as_bytes() {
            [.., b'.', _, _, b'0'..=b'9'] => &text[..text.len() - 4],
            _ => text,
        };
        self.basis = Basis::Absolute;
        let mut at = self.read_in_order(whole_seconds, Some(DateOrder::MonthFirst))?.ok_or(BadTime::Unreadable)?;
        let repeated = std::mem::take(&mut self.read_a_repeated_hour);
        if repeated && self.last_repeated_stamp.is_some_and(|last| last - at > 60) {
            at = at.twin(self.zone).unwrap_or(at);
        }
        self.last_repeated_stamp = repeated.then_some(at);
        Ok(at)
    }

    #[inline]
    fn read_in_order(&mut self, text: &str, order: Option<DateOrder>) -> Result<Option<Time>, BadTime> {
        let Some((key, rest)) = hour_and_rest(text) else { return self.read_slowly(text, order) };
        let slot =
            ((key as u64 ^ (key >> 72) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize % CACHED_HOURS;
        if let Some(&(_, hour, basis)) = self.hours.get(slot).filter(|cached| cached.0 == key) {
            self.basis = self.basis.max(basis);
            return Ok(Some(hour + rest));
        }
        let before = std::mem::take(&mut self.basis);
        let at = self.read_slowly(text, order)?;
        if let Some(hour) = at.map(|at| at - rest).filter(|hour| self.is_plain_hour(*hour)) {
            self.hours.resize(CACHED_HOURS, Default::default());
            self.hours[slot] = (key, hour, self.basis);
        }
        self.basis = self.basis.max(before);
        Ok(at)
    }

    fn is_plain_hour(&self, start: Time) -> bool {
        let offset = |at: Time| at.local(self.zone).fixed_offset().timezone();
        offset(start - HOUR) == offset(start + 2 * HOUR)
    }

    fn read_slowly(&mut self, text: &str, order: Option<DateOrder>) -> Result<Option<Time>, BadTime> {
        if let Ok(seconds @ (0 | 100_000..)) = whole(text).parse::<i64>() {
            return if seconds < 1 << 32 { Ok(Time::from_epoch(seconds)) } else { Err(BadTime::Unreadable) };
        }
        if is_absent(text) {
            return Ok(None);
        }
        if let Some(days) =
            text.replace(',', ".").parse::<f64>().ok().filter(|days| (25_569.0..80_000.0).contains(days))
        {
            // A spreadsheet's day number, which counts from the last days of 1899.
            let wall = Time(((days - 25_569.0) * DAY as f64).round() as i64).local(Zone::UTC).naive_local();
            return self.place(wall, Basis::Local).map(Some);
        }
        let date = DateText::parse(text, || order.or_else(|| self.context.date_order()))?;
        let day = match date.year {
            Some(year) => NaiveDate::from_ymd_opt(year, date.month, date.day).filter(|_| (1969..2200).contains(&year)),
            None => self.day_without_year(&date),
        };
        let wall = day.ok_or(BadTime::Unreadable)?.and_time(date.time);
        let basis = match () {
            _ if date.year.is_none() => Basis::Yearless,
            _ if !date.has_seconds => Basis::Minute,
            _ if date.offset.is_none() => Basis::Local,
            _ => Basis::Absolute,
        };
        match date.offset {
            Some(offset) => {
                self.basis = self.basis.max(basis);
                Ok(Some(Time(wall.and_utc().timestamp() - offset)))
            }
            None => self.place(wall, basis).map(Some),
        }
    }

    /// The earlier reading, when the hour is repeated.
    fn place(&mut self, wall: NaiveDateTime, basis: Basis) -> Result<Time, BadTime> {
        self.basis = self.basis.max(basis);
        match self.zone.from_local_datetime(&wall) {
            LocalResult::Single(at) => Ok(Time(at.timestamp())),
            LocalResult::Ambiguous(first, _) => {
                self.read_a_repeated_hour = true;
                Ok(Time(first.timestamp()))
            }
            LocalResult::None => Err(BadTime::Skipped(self.zone)),
        }
    }

    /// The past day with that weekday which lies nearest to the other evidence or, without any, to now.
    fn day_without_year(&mut self, date: &DateText) -> Option<NaiveDate> {
        let (anchor, now) = (self.context.year_anchor(), self.context.options.now);
        self.guessed_year |= anchor.is_none();
        let near = anchor.unwrap_or(now).local(self.zone).date_naive();
        let latest = (anchor.unwrap_or(now).max(now) + DAY).local(self.zone).date_naive();
        (near.year() - 28..=near.year() + 1)
            .filter_map(|year| NaiveDate::from_ymd_opt(year, date.month, date.day))
            .filter(|day| *day <= latest && date.weekday.is_none_or(|weekday| weekday == day.weekday()))
            .min_by_key(|day| (*day - near).num_days().abs())
    }

    /// Finishes a record: its basis, and which pass of a repeated hour keeps its times in order.
    pub fn settle(&mut self, record: &mut Record, elapsed: impl FnOnce() -> Option<i64>) {
        record.basis = record.basis.max(std::mem::take(&mut self.basis));
        if !std::mem::take(&mut self.read_a_repeated_hour) {
            return;
        }
        let later = |at: Time| at.twin(self.zone).map_or(at, |twin| twin.max(at));
        let mut floor = record.submit;
        for at in [&mut record.eligible, &mut record.start, &mut record.end].into_iter().flatten() {
            if floor > Some(*at) {
                *at = later(*at);
            }
            floor = floor.max(Some(*at));
        }
        if let (Some(start), Some(end), Some(elapsed)) = (record.start, record.end, elapsed()) {
            let readings = [(start, end), (start, later(end)), (later(start), end)];
            if let Some((start, end)) = readings.into_iter().find(|&(start, end)| end - start == elapsed) {
                (record.start, record.end) = (Some(start), Some(end));
            }
        }
    }
}
