//! `--since` and `--until`.

use std::str::FromStr;

use chrono::{NaiveDate, NaiveDateTime, TimeZone};

use crate::model::{DAY, HOUR, Period, Time, Zone};

#[derive(Clone, Copy, Debug)]
pub enum When {
    Ago(i64),
    Day(NaiveDate),
    Moment(NaiveDateTime),
}

/// Seconds in `90m`, `36h`, `7d`, `2w` or `1y`.
pub fn length(text: &str) -> Result<i64, String> {
    let units = [('s', 1), ('m', 60), ('h', HOUR), ('d', DAY), ('w', 7 * DAY), ('y', 365 * DAY)];
    let seconds = units
        .into_iter()
        .find_map(|(unit, seconds)| Some(i64::from(text.strip_suffix(unit)?.parse::<u16>().ok()?) * seconds));
    seconds.ok_or_else(|| "give a length such as 36h, 7d, 2w or 1y".into())
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<When, Self::Err> {
        let moment = || {
            ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M"]
                .into_iter()
                .find_map(|form| NaiveDateTime::parse_from_str(&text.replace(' ', "T"), form).ok())
        };
        let when = length(text)
            .ok()
            .map(When::Ago)
            .or_else(|| text.parse().ok().map(When::Day))
            .or_else(|| moment().map(When::Moment));
        when.ok_or("give a date (2026-03-01), a date and time (2026-03-01T08:00) or an age (7d)")
    }
}

impl When {
    pub fn start(self, zone: Zone, now: Time) -> Time {
        let wall = match self {
            When::Ago(seconds) => return now - seconds,
            When::Day(day) => day.into(),
            When::Moment(wall) => wall,
        };
        Time(zone.from_local_datetime(&wall).earliest().unwrap_or_else(|| zone.from_utc_datetime(&wall)).timestamp())
    }

    /// A day is included to its end.
    fn end(self, zone: Zone, now: Time) -> Time {
        match self {
            When::Day(day) => When::Day(day.succ_opt().unwrap_or(day)).start(zone, now) - 1,
            _ => self.start(zone, now),
        }
    }
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Span {
    /// From this date, time or age on (2026-03-01, 7d), in the cluster's zone
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// Up to and including this date, time or age
    #[arg(long, value_name = "WHEN")]
    until: Option<When>,
}

impl Span {
    pub fn period(self, zone: Zone, now: Time) -> Period {
        Period {
            from: self.since.map_or(Period::ALL.from, |when| when.start(zone, now)),
            to: self.until.map_or(Period::ALL.to, |when| when.end(zone, now)),
        }
    }
}
