//! Slurm's attempts. Rows are keyed by Submit; whatever lacks that key is matched to them by time.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Run, may_be_same, slurm_log};
use crate::analysis::order::shows_a_wait;
use crate::model::{Basis, DAY, Kind, Record, Seen, State, Time};

/// How far a log's stamp can trail the accounting time of the same event.
const LOG_LAG: i64 = 4;
/// Longer than any site's time limit. Without a counter, rows further apart are different jobs.
const LONGEST_GAP: i64 = 200 * DAY;

/// A run being gathered: its records, and what the log alone made of it.
#[derive(Default)]
struct Draft<'a> {
    run: Run<'a>,
    logged: Option<Record<'a>>,
}

fn progress(record: &Record) -> u8 {
    match record.state {
        Some(state) if state.has_ended() => 4,
        Some(State::Resizing) => 2,
        Some(state) if state.is_running() => 3,
        Some(_) => 1,
        None => 0,
    }
}

/// Higher is better. Accounting has the last word on how a run ended, and the newest snapshot on one that has not.
fn rank<'a>(seen: &Seen<'a>) -> impl Ord + use<'a> {
    let ended = seen.state_is(State::has_ended);
    let authority = if ended { (Some(Reverse(seen.kind)), None) } else { (None, seen.at) };
    (
        seen.submit.is_some() || seen.at.is_some(),
        progress(seen),
        authority,
        seen.state,
        Reverse(seen.basis),
        seen.start,
        seen.record,
    )
}

impl<'a> Draft<'a> {
    fn of(seen: impl IntoIterator<Item = Seen<'a>>) -> Draft<'a> {
        let mut draft = Draft::default();
        draft.add(seen);
        draft
    }

    fn add(&mut self, seen: impl IntoIterator<Item = Seen<'a>>) {
        let run = &mut self.run;
        run.seen.extend(seen);
        let rows =
            run.seen.iter().filter(|seen| seen.kind.is_row()).sorted_by(|a, b| rank(b).cmp(&rank(a))).collect_vec();
        let mut facts =
            rows.iter().map(|seen| seen.record).reduce(|best, next| best.filled_from(&next)).unwrap_or_default();
        if rows.iter().any(|row| row.state == Some(State::Resizing)) {
            run.resized = true;
            facts.submit = rows.iter().filter_map(|row| row.submit).min();
            facts.start = rows.iter().filter_map(|row| row.start).min();
            facts.end = facts.end.filter(|_| facts.state_is(State::has_ended));
        }
        if let Some(logged) = self.logged {
            if progress(&logged) > progress(&facts) && (logged.state != Some(State::Cancelled) || rows.is_empty()) {
                (facts.state, facts.basis) = (logged.state, facts.basis.max(logged.basis));
            }
            facts =
                facts.filled_from(&Record { end: logged.end.filter(|_| facts.state_is(State::has_ended)), ..logged });
        }
        run.facts = facts;
    }

    fn times(&self) -> [Option<Time>; 3] {
        [self.run.facts.submit, self.run.facts.start, self.run.facts.end]
    }
}

/// Rows with one Submit are one attempt, and a resize only continues it under a new Submit.
fn from_keyed_rows<'a>(mut rows: Vec<Seen<'a>>) -> Vec<Draft<'a>> {
    rows.sort_by_key(|row| (row.submit, row.start));
    let mut groups: Vec<Vec<Seen>> = Vec::new();
    for row in rows {
        let continues = |earlier: &Seen| {
            let after_resize = earlier.state == Some(State::Resizing)
                && earlier.end.zip(row.submit).is_some_and(|(end, submit)| end.near(submit, 2));
            earlier.submit == row.submit || after_resize
        };
        // A run that starts after another was cut short is a new one, even where Slurm kept the old Submit.
        let follows = |earlier: &Seen| {
            earlier.state_is(State::is_interruption)
                && earlier.start < row.start
                && earlier.start.is_some()
                && earlier.end.is_some_and(|end| Some(end) <= row.start)
        };
        match groups
            .last_mut()
            .filter(|group| group.iter().rev().take(32).any(continues) && !group.iter().rev().take(32).any(follows))
        {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups.into_iter().map(Draft::of).collect()
}

/// The drafts that began around a moment, and the one before them. Drafts are kept in order of their beginning.
fn around(drafts: &[Draft], at: Option<Time>) -> std::ops::Range<usize> {
    let next = drafts.partition_point(|draft| draft.run.began() <= at);
    next.saturating_sub(3)..(next + 2).min(drafts.len())
}

fn insert<'a>(drafts: &mut Vec<Draft<'a>>, draft: Draft<'a>) {
    drafts.insert(drafts.partition_point(|other| other.run.began() <= draft.run.began()), draft);
}

fn place_unkeyed_row<'a>(drafts: &mut Vec<Draft<'a>>, row: Seen<'a>) {
    let same = |&index: &usize| {
        let [_, start, end] = drafts[index].times();
        if row.start.is_some() && start.is_some() {
            row.start == start
        } else {
            row.end == end || end.is_none() && index + 1 == drafts.len()
        }
    };
    let resized = |&index: &usize| {
        drafts[index].run.seen.iter().any(|seen| seen.state == Some(State::Resizing) && seen.end == row.start)
    };
    let mut nearby = around(drafts, row.start.or(row.end));
    match nearby.clone().find(same).or_else(|| nearby.find(resized)) {
        Some(index) => drafts[index].add([row]),
        None => insert(drafts, Draft::of([row])),
    }
}

fn place_logged<'a>(drafts: &mut Vec<Draft<'a>>, logged: Run<'a>) {
    let own = [logged.facts.submit, logged.facts.start, logged.facts.end];
    let first_event = logged.seen.first().and_then(|event| event.at);
    let free = around(drafts, logged.began().or(first_event)).filter(|&index| drafts[index].logged.is_none());
    let by_time = |field: usize| {
        let slack = |index: usize| if drafts[index].run.facts.basis == Basis::Minute { 60 + LOG_LAG } else { LOG_LAG };
        let distances =
            free.clone().filter_map(|index| Some(((drafts[index].times()[field]? - own[field]?).abs(), index)));
        distances.filter(|&(distance, index)| distance <= slack(index)).min().map(|(_, index)| index)
    };
    let lacks_submit = |&index: &usize| own[0].is_none() || drafts[index].times()[0].is_none();
    // A log that starts in the middle of a run: that is the last one which began before its first line.
    let under_way = || {
        let index = drafts.partition_point(|draft| draft.run.began() < first_event.map(|at| at - 1)).checked_sub(1)?;
        let is_over =
            drafts[index].times()[2].zip(first_event).is_some_and(|(end, at)| at - end > 600 || own[1] > Some(end));
        (own[0].is_none() && !logged.opened_by_requeue && drafts[index].logged.is_none() && !is_over).then_some(index)
    };
    let found = by_time(0).or_else(|| by_time(1)).or_else(|| by_time(2).filter(lacks_submit)).or_else(under_way);
    let mut draft = found.map(|index| drafts.remove(index)).unwrap_or_default();
    draft.logged = Some(logged.facts);
    draft.run.opened_by_requeue = logged.opened_by_requeue;
    draft.run.resized |= logged.resized;
    draft.add(logged.seen);
    insert(drafts, draft);
}

/// A notice is printed when the node kills the script, which for a node that was out of touch can be much later.
fn place_notice<'a>(drafts: &mut Vec<Draft<'a>>, notice: Seen<'a>) {
    let Some(at) = notice.at else { return };
    let ended = drafts.iter().enumerate().filter_map(|(index, draft)| Some((at - draft.run.facts.end?, index)));
    let ended = ended.filter(|(late, _)| (-120..DAY).contains(late)).min_by_key(|(late, _)| late.abs());
    let running = drafts
        .iter()
        .rposition(|draft| draft.run.facts.end.is_none() && draft.run.facts.start.is_some_and(|start| start <= at));
    let only_a_notice = |index: usize| drafts[index].run.seen.iter().all(|seen| seen.kind == Kind::OutputNotice);
    let ended = ended.filter(|&(late, index)| {
        late <= 2 || !only_a_notice(index) && (running.is_none() || notice.state == Some(State::NodeFail))
    });
    let ending = Record { state: notice.state, end: Some(at), basis: notice.basis, ..Record::default() };
    match (ended, running) {
        (Some((_, index)), _) => drafts[index].add([notice]),
        (None, Some(index)) => {
            drafts[index].logged = Some(ending.filled_from(&drafts[index].logged.unwrap_or_default()));
            drafts[index].add([notice]);
        }
        (None, None) => {
            let mut draft = Draft { logged: Some(ending), ..Draft::default() };
            draft.add([notice]);
            insert(drafts, draft);
        }
    }
}

/// A line of squeue has no times of its own, so it tells of whichever attempt was current.
fn place_glimpse<'a>(drafts: &mut Vec<Draft<'a>>, glimpse: Seen<'a>) {
    let current = drafts.iter().rposition(|draft| glimpse.at.is_none_or(|at| draft.run.began() < Some(at - 1)));
    let Some(index) = current else { return drafts.extend(drafts.is_empty().then(|| Draft::of([glimpse]))) };
    let facts = drafts[index].run.facts;
    let waits_again = facts.state_is(State::is_interruption)
        && glimpse.state_is(State::is_waiting)
        && facts.end.is_some()
        && facts.end.map(|end| end + 2) < glimpse.at;
    if waits_again && index + 1 == drafts.len() {
        let mut draft = Draft::of([glimpse]);
        draft.run.facts.submit = facts.end;
        draft.logged = Some(Record { submit: facts.end, ..Record::default() });
        drafts.push(draft);
    } else {
        drafts[index].add([glimpse]);
    }
}

/// Rows without times, as plain `sacct` prints them. Only rows of one file can be told to be different attempts.
fn from_timeless_rows<'a>(rows: Vec<Seen<'a>>) -> Vec<Draft<'a>> {
    let by_source = rows.iter().into_group_map_by(|row| row.origin.source);
    let fullest = by_source
        .into_values()
        .max_by_key(|rows| (rows.len(), rows.iter().map(|row| rank(row)).max()))
        .unwrap_or_default();
    let in_order = fullest.into_iter().sorted_by_key(|row| row.origin.line).collect_vec();
    in_order
        .split_inclusive(|row| row.state_is(State::has_ended))
        .map(|run| Draft::of(run.iter().map(|row| **row)))
        .collect()
}

/// Whether `next` is another attempt of the same job, rather than a new job that was given the same id.
fn continues(before: &Run, next: &Run) -> bool {
    let counter = next.counter().map(|(count, _)| count);
    if !may_be_same(before.facts.user, next.facts.user) || next.has(Kind::Submitted) || next.has(Kind::CronEntry) {
        return false;
    }
    let gap = next.began().zip(before.facts.end.or(before.began())).map_or(0, |(began, ended)| began - ended);
    let was_cut_short = before.facts.state_is(State::is_interruption);
    if next.opened_by_requeue || (was_cut_short && gap <= 300) {
        return true;
    }
    let is_renamed = !may_be_same(before.facts.name, next.facts.name) && gap > DAY;
    let was_ready_at_once = next.facts.eligible.is_some() && !shows_a_wait(&next.facts);
    match counter {
        Some(count) => count > 0 && (!is_renamed || gap < LONGEST_GAP),
        None if gap > LONGEST_GAP || is_renamed => false,
        None if was_cut_short || !before.facts.state_is(State::has_ended) => !was_ready_at_once,
        None => {
            next.rows().any(|row| shows_a_wait(row) && !row.never_eligible) || next.facts.never_eligible && gap <= 600
        }
    }
}

pub fn jobs<'a>(mut records: Vec<Seen<'a>>) -> Vec<Vec<Run<'a>>> {
    // A requeued job that is still COMPLETING keeps its old Submit, but its start is already a forecast.
    for seen in records.iter_mut().filter(|seen| seen.state == Some(State::Completing) && seen.kind == Kind::Snapshot) {
        seen.record.start = seen.start.filter(|_| seen.restarts == Some(0));
    }
    if let [only] = records[..]
        && only.kind.is_row()
    {
        return vec![vec![Run {
            facts: only.record,
            resized: only.state == Some(State::Resizing),
            seen: records,
            opened_by_requeue: false,
        }]];
    }
    let (rows, mut events): (Vec<_>, Vec<_>) = records.into_iter().partition(|seen| seen.kind.is_row());
    let (keyed, rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.submit.is_some());
    let (timed, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|row| row.start.or(row.end).is_some());
    let (glimpses, timeless): (Vec<_>, Vec<_>) = rest.into_iter().partition(|row| row.kind == Kind::Snapshot);
    events.sort_by_key(|event| (event.at, event.origin.line));
    let notices = events.extract_if(.., |event| event.kind == Kind::OutputNotice).collect_vec();

    let mut drafts = from_keyed_rows(keyed);
    timed.into_iter().sorted_by_key(|row| (row.start, row.end)).for_each(|row| place_unkeyed_row(&mut drafts, row));
    let logged = slurm_log::runs(&events).into_iter().sorted_by_key(|run| run.facts.submit.is_none());
    logged.for_each(|run| place_logged(&mut drafts, run));
    if drafts.is_empty() {
        drafts = from_timeless_rows(timeless.clone());
    }
    if drafts.iter().all(|draft| draft.run.began().is_some()) {
        notices.into_iter().for_each(|notice| place_notice(&mut drafts, notice));
    }
    glimpses.into_iter().sorted_by_key(|glimpse| glimpse.at).for_each(|glimpse| place_glimpse(&mut drafts, glimpse));

    let mut jobs: Vec<Vec<Run>> = Vec::new();
    for Draft { run, .. } in drafts {
        match jobs.last_mut().filter(|runs| runs.last().is_some_and(|before| continues(before, &run))) {
            Some(runs) => runs.push(run),
            None => jobs.push(vec![run]),
        }
    }
    // With one job there is no doubt whose name, account and size a row without times gives.
    if let [runs] = &mut jobs[..] {
        for (run, row) in runs.iter_mut().flat_map(|run| timeless.first().map(|row| (run, row))) {
            run.facts = run.facts.filled_from(&Record {
                state: None,
                exit: None,
                restarts: None,
                nodes: "",
                by: "",
                ..row.record
            });
        }
    }
    jobs
}
