//! A time axis with round ticks that are never closer than their labels allow.

use chrono::{Datelike, Timelike};

use crate::model::{DAY, HOUR, Period, Time, Zone};

const STEPS: [i64; 20] = [
    1,
    5,
    15,
    30,
    60,
    120,
    300,
    900,
    1800,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
    14 * DAY,
    28 * DAY,
    91 * DAY,
    364 * DAY,
];

/// The smallest round step that cuts the period into at most `most` parts.
pub fn step(period: Period, most: i64) -> i64 {
    STEPS
        .into_iter()
        .find(|step| period.seconds() / step < most)
        .unwrap_or((period.seconds() / most / (364 * DAY) + 1) * 364 * DAY)
}

/// The last multiple of the step on the wall clock at or before a time. Weeks start on Mondays.
pub fn round_down(at: Time, step: i64, zone: Zone) -> Time {
    const FIRST_MONDAY: i64 = 4 * DAY;
    at - (at.local(zone).naive_local().and_utc().timestamp() - FIRST_MONDAY).rem_euclid(step)
}

pub struct Axis {
    pub period: Period,
    pub zone: Zone,
    pub left: i32,
    pub right: i32,
}

impl Axis {
    pub fn x(&self, at: Time) -> i32 {
        let share = ((at - self.period.from) as f64 / self.period.seconds().max(1) as f64).clamp(0.0, 1.0);
        self.left + (share * f64::from(self.right - self.left)).round() as i32
    }

    pub fn ticks(&self) -> Vec<(i32, String)> {
        const LABEL_ROOM: i32 = 95;
        let step = step(self.period, i64::from((self.right - self.left) / LABEL_ROOM).max(2));
        // Rounding each tick afresh keeps it on the hour across a change to daylight saving.
        let times = (0..).map(|index| {
            round_down(
                round_down(self.period.from, step, self.zone) + index * step + step.min(2 * HOUR) / 2,
                step,
                self.zone,
            )
        });
        let label = |at: Time| {
            let at = at.local(self.zone);
            match step {
                ..60 => format!("{:02}:{:02}:{:02}", at.hour(), at.minute(), at.second()),
                60..DAY if (at.hour(), at.minute()) != (0, 0) => format!("{:02}:{:02}", at.hour(), at.minute()),
                _ => format!("{}-{:02}-{:02}", at.year(), at.month(), at.day()),
            }
        };
        times
            .take_while(|at| *at <= self.period.to)
            .filter(|at| *at >= self.period.from)
            .map(|at| (self.x(at), label(at)))
            .collect()
    }
}
