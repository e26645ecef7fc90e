//! Makes the times of one job agree across sources, so that one run seen through two clocks is never two runs.

use chrono::Datelike;
use itertools::Itertools;

use super::Zones;
use crate::model::{Basis, HOUR, Kind, Origin, Seen, State, Time, Zone};

/// Every zone's offset is a multiple of this.
const QUARTER_HOUR: i64 = 900;
const WIDEST_SHIFT: i64 = 26 * HOUR;
/// Enough to settle a shift; it bounds the work for a job with thousands of runs.
const MARKS_COMPARED: usize = 200;

/// A source's times were this many seconds too early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub origin: Origin,
    pub seconds: i64,
    pub at: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Queued,
    Started,
    Ended,
}

fn marks(seen: &Seen) -> impl Iterator<Item = (Mark, Time)> + use<> {
    let event = match seen.kind {
        Kind::Submitted | Kind::Requeued => Some(Mark::Queued),
        Kind::Started | Kind::RunRequested => Some(Mark::Started),
        Kind::Exited | Kind::RequeuedForNode | Kind::Preempted | Kind::OutputNotice => Some(Mark::Ended),
        _ => None,
    };
    [
        Some(Mark::Queued).zip(seen.submit),
        Some(Mark::Started).zip(seen.start),
        Some(Mark::Ended).zip(seen.end),
        event.zip(seen.at),
    ]
    .into_iter()
    .flatten()
}

pub fn align(records: &mut [Seen], zones: &Zones) -> Vec<Shift> {
    if records.len() < 2 {
        return Vec::new();
    }
    supply_years(records);
    supply_seconds(records);
    settle_repeated_hours(records, zones);
    let clock = |seen: &Seen| (seen.basis != Basis::Absolute).then(|| (zones.of_source)(seen.origin.source));
    let clocks = records
        .iter()
        .map(clock)
        .unique()
        .sorted_by_key(|zone| (zone.is_some(), *zone != Some(zones.cluster), zone.map(Zone::name)))
        .collect_vec();
    let mut shifts = Vec::new();
    for doubted in clocks.iter().skip(1) {
        let [trusted, own] =
            [clocks[0], *doubted].map(|wanted| records.iter().filter(|seen| clock(seen) == wanted).collect_vec());
        if let Some(shift) = shift_between(&trusted, &own) {
            let moved = records.iter_mut().filter(|seen| clock(seen) == *doubted);
            moved.flat_map(|seen| seen.record.times_mut()).for_each(|time| *time = *time + shift.seconds);
            shifts.push(shift);
        }
    }
    shifts
}

fn shift_between(trusted: &[&Seen], own: &[&Seen]) -> Option<Shift> {
    // Runs of a cron job look alike and lie whole hours apart, but each ends where the next is queued.
    let leads_to = |a: &Seen, b: &Seen| {
        a.state_is(State::is_interruption) && a.end.zip(b.submit).is_some_and(|(end, next)| end.near(next, 2))
    };
    let [trusted_marks, own_marks] =
        [trusted, own].map(|records| records.iter().flat_map(|seen| marks(seen)).take(MARKS_COMPARED).collect_vec());
    let tolerance = if own.iter().chain(trusted).all(|seen| seen.kind.is_row()) { 0 } else { 2 };
    let shifts_of = |(mark, time): (Mark, Time)| {
        let apart = trusted_marks.iter().filter(move |(other, _)| *other == mark).map(move |(_, other)| *other - time);
        let rounded = apart.map(|apart| (apart, (apart + QUARTER_HOUR / 2).div_euclid(QUARTER_HOUR) * QUARTER_HOUR));
        rounded
            .filter(|(apart, shift)| (apart - shift).abs() <= tolerance && shift.abs() <= WIDEST_SHIFT)
            .map(|(_, shift)| shift)
            .unique()
    };
    let votes = own_marks.iter().copied().flat_map(shifts_of).counts();
    let (&seconds, &count) = votes.iter().max_by_key(|(shift, count)| (**count, -shift.abs(), **shift))?;
    let needed = own_marks.len().min(trusted_marks.len()).min(2);
    let mut pairs = trusted.iter().take(MARKS_COMPARED).cartesian_product(own.iter().take(MARKS_COMPARED));
    // With a single instant in common, a pending row and its finished self still share their Submit.
    let is_one_submit = tolerance == 0
        && pairs.clone().any(|(a, b)| {
            a.submit == b.submit.map(|submit| submit + seconds) && (a.start.is_none() || b.start.is_none())
        });
    let is_shifted =
        seconds != 0 && (count >= needed || is_one_submit) && !pairs.any(|(a, b)| leads_to(a, b) || leads_to(b, a));
    is_shifted.then(|| Shift { origin: own[0].origin, seconds, at: own_marks[0].1 })
}

/// A guessed year gives way to the year of the job's dated records.
fn supply_years(records: &mut [Seen]) {
    let Some(anchor) = records.iter().filter(|seen| seen.basis != Basis::Yearless).flat_map(|seen| seen.times()).max()
    else {
        return;
    };
    let year = anchor.local(Zone::UTC).year();
    for time in records.iter_mut().filter(|seen| seen.basis == Basis::Yearless).flat_map(|seen| seen.record.times_mut())
    {
        let readings = (year - 1..=year + 1)
            .filter_map(|year| time.local(Zone::UTC).with_year(year))
            .map(|moved| Time(moved.timestamp()));
        *time = readings.min_by_key(|moved| (*moved - anchor).abs()).unwrap_or(*time);
    }
}

/// A row that lost its seconds in a spreadsheet takes them from a row of the same minutes.
fn supply_seconds(records: &mut [Seen]) {
    let minutes = |seen: &Seen| [seen.submit, seen.start, seen.end].map(|time| time.map(|time| time.0 / 60));
    for index in 0..records.len() {
        if records[index].basis != Basis::Minute {
            continue;
        }
        let own = minutes(&records[index]);
        let agreement = |other: &&Seen| own.iter().zip(minutes(other)).filter(|(a, b)| *a == b).count();
        let precise = records
            .iter()
            .filter(|other| other.basis < Basis::Minute && minutes(other)[0] == own[0])
            .max_by_key(agreement);
        if let Some(mut precise) = precise.map(|seen| seen.record) {
            for (time, exact) in records[index].record.row_times_mut().into_iter().zip(precise.row_times_mut()) {
                *time = exact.filter(|exact| time.is_some_and(|time| (0..60).contains(&(*exact - time)))).or(*time);
            }
        }
    }
}

/// A wall-clock time in the repeated hour was read as its first pass. It is the second if that continues another record.
fn settle_repeated_hours(records: &mut [Seen], zones: &Zones) {
    for _ in 0..records.len().min(8) {
        let mut moved = false;
        for index in 0..records.len() {
            let seen = records[index];
            let Some(first) = seen.submit.or(seen.at).filter(|_| seen.basis != Basis::Absolute) else { continue };
            let zone = (zones.of_source)(seen.origin.source);
            let Some(second) = first.twin(zone).filter(|twin| *twin > first) else { continue };
            let is_anchored = |time: Time| {
                let fixed = |other: &Seen| {
                    if other.basis == Basis::Absolute {
                        other.times().collect_vec()
                    } else {
                        other.end.into_iter().collect()
                    }
                };
                records.iter().enumerate().any(|(position, other)| {
                    position != index
                        && other.submit != seen.submit
                        && fixed(other).iter().any(|fixed| fixed.near(time, 30))
                })
            };
            if is_anchored(second) && !is_anchored(first) {
                records[index]
                    .record
                    .times_mut()
                    .for_each(|time| *time = time.twin(zone).map_or(*time, |twin| twin.max(*time)));
                moved = true;
            }
        }
        if !moved {
            return;
        }
    }
}
