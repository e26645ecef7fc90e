//! Asks the local scheduler. Every command here only reads, and none goes through a shell.

pub mod log_tail;
pub mod pbs;
mod runner;
pub mod schedule;
pub mod slurm;

pub use runner::{Capture, Query, RunError, run, run_side_by_side};

use crate::model::{DAY, Period, Scheduler};

/// Slurm comes first, since it ships wrappers named like Torque's commands.
pub fn local_scheduler() -> Option<Scheduler> {
    let has = |programs: &[&str]| programs.iter().any(|program| which::which(program).is_ok());
    has(&["sacct", "scontrol"]).then_some(Scheduler::Slurm).or_else(|| has(&["pbsnodes"]).then_some(Scheduler::Pbs))
}

/// The parts of `wanted` that are not collected yet, in windows of at most a day, oldest first.
/// The last two collected days are asked for again: after an outage slurmdbd gets rows late, with their old times.
pub fn windows_to_collect(wanted: Period, collected: &[Period]) -> Vec<Period> {
    const OVERLAP: i64 = 2 * DAY;
    let settled_until = collected.last().map_or(wanted.from, |last| last.to - OVERLAP);
    let mut gaps = Vec::new();
    let mut from = wanted.from;
    for done in collected.iter().filter(|done| done.from < settled_until) {
        gaps.push(Period { from, to: done.from.min(wanted.to) });
        from = from.max(done.to.min(settled_until));
    }
    gaps.push(Period { from, to: wanted.to });
    let days = |gap: Period| {
        (0..)
            .map(move |day| gap.from + day * DAY)
            .take_while(move |from| *from < gap.to)
            .map(move |from| Period { from, to: (from + DAY).min(gap.to) })
    };
    gaps.into_iter().flat_map(days).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Time;

    fn days(from: i64, to: i64) -> Period {
        Period { from: Time(from * DAY), to: Time(to * DAY) }
    }

    #[test]
    fn fills_holes_and_missed_nights_and_overlaps_the_last_two_days() {
        let windows = windows_to_collect(days(0, 12), &[days(1, 3), days(4, 10)]);
        assert_eq!(windows, [days(0, 1), days(3, 4), days(8, 9), days(9, 10), days(10, 11), days(11, 12)]);
    }
}
