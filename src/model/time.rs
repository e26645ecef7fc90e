//! Instants and periods. Everything is held as epoch seconds; zones matter only when reading and showing.

use std::ops::{Add, Sub};

use chrono::{DateTime, LocalResult, SecondsFormat, TimeZone};

pub type Zone = chrono_tz::Tz;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// Slurm writes 0 and the two largest 32-bit numbers for "not set".
    pub fn from_epoch(seconds: i64) -> Option<Time> {
        (1..0xFFFF_FFFE).contains(&seconds).then_some(Time(seconds))
    }

    pub fn local(self, zone: Zone) -> DateTime<Zone> {
        DateTime::from_timestamp(self.0, 0).unwrap_or_default().with_timezone(&zone)
    }

    pub fn rfc3339(self, zone: Zone) -> String {
        self.local(zone).to_rfc3339_opts(SecondsFormat::Secs, false)
    }

    pub fn plain(self, zone: Zone) -> String {
        self.local(zone).naive_local().to_string()
    }

    pub fn near(self, other: Time, seconds: i64) -> bool {
        (self - other).abs() <= seconds
    }

    /// The other instant with the same wall-clock reading, in the hour that daylight saving repeats.
    pub fn twin(self, zone: Zone) -> Option<Time> {
        match zone.from_local_datetime(&self.local(zone).naive_local()) {
            LocalResult::Ambiguous(first, second) => Some(Time(first.timestamp() + second.timestamp() - self.0)),
            _ => None,
        }
    }
}

impl Add<i64> for Time {
    type Output = Time;
    fn add(self, seconds: i64) -> Time {
        Time(self.0.saturating_add(seconds))
    }
}

impl Sub<i64> for Time {
    type Output = Time;
    fn sub(self, seconds: i64) -> Time {
        Time(self.0.saturating_sub(seconds))
    }
}

impl Sub for Time {
    type Output = i64;
    fn sub(self, earlier: Time) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// A span of time that includes both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period {
    pub from: Time,
    pub to: Time,
}

impl Period {
    pub const ALL: Period = Period { from: Time(-(1 << 40)), to: Time(1 << 40) };

    pub fn around(at: Time, seconds: i64) -> Period {
        Period { from: at - seconds, to: at + seconds }
    }

    pub fn spanning(times: impl IntoIterator<Item = Time>) -> Option<Period> {
        times.into_iter().map(|at| Period::around(at, 0)).reduce(Period::union)
    }

    pub fn union(self, other: Period) -> Period {
        Period { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    pub fn widened(self, seconds: i64) -> Period {
        Period { from: self.from - seconds, to: self.to + seconds }
    }

    pub fn contains(self, at: Time) -> bool {
        self.from <= at && at <= self.to
    }

    pub fn overlaps(self, other: Period) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    pub fn seconds(self) -> i64 {
        self.to - self.from
    }

    /// Sorts the periods and joins those at most `gap` seconds apart.
    pub fn merged(mut periods: Vec<Period>, gap: i64) -> Vec<Period> {
        periods.sort_unstable();
        periods.dedup_by(|next, kept| {
            let touches = next.from - kept.to <= gap;
            if touches {
                *kept = kept.union(*next);
            }
            touches
        });
        periods
    }
}
