//! Slurm hands out job ids in order of submission and a requeue resets Submit, so a job's neighbours can give it away.

use crate::model::{DAY, HOUR, Kind, Origin, Record, Seen, State, Time, Zone};

/// Enough higher ids to see past a batch of jobs that were all requeued together.
pub const HIGHER: usize = 64;
pub const LOWER: usize = 8;
/// Ids wrap around, so one that is far off in number or time may be from the last round.
const FARTHEST_ID: u64 = 10_000_000;
const OLDEST_WITNESS: i64 = 366 * DAY;
/// Within this, two jobs were submitted in one breath and the later cannot have run in between.
const BREATH: i64 = 2;

/// Whether the job could not start when it was submitted, as after a requeue, `--begin`, a hold or a dependency.
pub fn shows_a_wait(row: &Record) -> bool {
    match row.submit.zip(row.eligible) {
        Some((submit, eligible)) => eligible - submit > BREATH,
        None => row.never_eligible || row.reason.starts_with("BeginTime"),
    }
}

/// Eligible comes this long after Submit when Slurm's defaults apply.
pub fn has_default_requeue_delay(row: &Record) -> bool {
    row.submit.zip(row.eligible).is_some_and(|(submit, eligible)| (120..=121).contains(&(eligible - submit)))
}

#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    pub number: u64,
    /// The earliest Submit known of the newest job with this number.
    pub submit: Time,
    /// Nothing suggests that this Submit is a requeue's.
    pub is_fresh: bool,
    pub origin: Origin,
}

impl Neighbour {
    /// From all the records of one job number.
    pub fn of(records: &[Seen]) -> Option<Neighbour> {
        let submitted = || {
            records.iter().filter_map(|seen| {
                let submit = if seen.kind == Kind::Submitted { seen.at } else { seen.submit }?;
                let is_fresh = seen.restarts.map_or(!shows_a_wait(seen), |restarts| restarts == 0);
                Some(Neighbour { number: seen.id.number, submit, is_fresh, origin: seen.origin })
            })
        };
        // Without Eligible, the row after an interruption or a resize looks fresh too.
        let is_unclear = |seen: &Seen| {
            seen.state == Some(State::Resizing) || (seen.eligible.is_none() && seen.state_is(State::is_interruption))
        };
        let newest_fresh = submitted().filter(|found| found.is_fresh).max_by_key(|found| found.submit);
        newest_fresh
            .filter(|_| !records.iter().any(is_unclear))
            .or_else(|| submitted().min_by_key(|found| found.submit))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// This higher id, or a task of the same array, was submitted earlier.
    Behind(Neighbour),
    /// Its Submit is that of a first submission.
    Fresh,
    /// None of `HIGHER` later ids gives it away.
    InPlace,
    Unknown,
}

pub struct Neighbours<'n> {
    pub own: Option<Neighbour>,
    /// In ascending order, both.
    pub lower: &'n [Neighbour],
    pub higher: &'n [Neighbour],
}

impl Neighbours<'_> {
    /// `zone` is that of wall-clock times, in whose repeated hour the order proves nothing.
    pub fn judge(&self, number: u64, submit: Time, zone: Option<Zone>) -> Order {
        if let Some(own) = self.own.filter(|own| own.submit < submit - 1 && submit - own.submit < OLDEST_WITNESS) {
            return Order::Behind(own);
        }
        let fresh_below = || self.lower.iter().filter(|lower| lower.is_fresh);
        let is_witness = |higher: &&Neighbour| {
            let ahead = submit - higher.submit;
            (1..OLDEST_WITNESS).contains(&ahead)
                && higher.number - number < FARTHEST_ID
                && fresh_below().map(|lower| lower.submit).min().is_none_or(|base| base <= higher.submit)
                && !zone.is_some_and(|zone| ahead <= HOUR && higher.submit.twin(zone).is_some())
        };
        let is_beside = |other: &Neighbour| other.is_fresh && other.submit.near(submit, BREATH);
        match self.higher.iter().find(is_witness) {
            Some(witness) => Order::Behind(*witness),
            None if fresh_below().chain(&self.own).any(is_beside) => Order::Fresh,
            None if self.higher.len() >= HIGHER => Order::InPlace,
            None => Order::Unknown,
        }
    }

    /// The next id was a fresh job in the same breath, so this one probably was too.
    pub fn next_is_beside(&self, submit: Time) -> bool {
        self.higher.iter().take(3).any(|higher| higher.is_fresh && higher.submit.near(submit, BREATH))
    }

    /// The ids just above are known, so a job submitted while this one ran would have shown.
    pub fn is_dense_above(&self, number: u64) -> bool {
        self.higher.first().is_some_and(|higher| higher.number - number <= HIGHER as u64)
    }
}
