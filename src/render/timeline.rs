//! A job's history as a short list of moments, with long runs of restarts folded.

use itertools::Itertools;

use super::words;
use crate::model::{Attempt, Cause, Interruption, Job, State, Time};

/// More restarts than this are folded, so that the story fits one screen.
const RESTARTS_IN_FULL: usize = 5;

pub struct Moment {
    pub at: Option<Time>,
    pub label: String,
    pub says: String,
}

fn moment(at: Option<Time>, label: impl Into<String>, says: impl Into<String>) -> Moment {
    Moment { at, label: label.into(), says: says.into() }
}

fn numbers(first: u32, last: u32) -> String {
    if first == last { format!("restart {first}") } else { format!("restarts {first}-{last}") }
}

fn started(attempt: &Attempt) -> Option<Moment> {
    let on =
        if attempt.nodes.is_empty() { String::new() } else { format!("on {}", words::shortened(&attempt.nodes, 50)) };
    attempt.start.map(|at| moment(Some(at), "started", on + if attempt.resized { ", resized later" } else { "" }))
}

fn ran_for(attempt: &Attempt) -> String {
    attempt
        .start
        .zip(attempt.end)
        .map_or(String::new(), |(start, end)| format!(", after {}", words::duration(end - start)))
}

fn submitted(job: &Job) -> Option<Moment> {
    let first = &job.attempts[0];
    let whose = |number: u64| if number == job.number { "its array".into() } else { format!("job {number}") };
    match (job.first_submission.not_before, job.first_submission.not_after) {
        _ if first.ordinal == 0 => first.submit.map(|at| {
            // A requeue resets Submit, and makes the job wait.
            let may_be_a_requeue = !job.count_is_exact && first.reason.as_deref() == Some("BeginTime");
            moment(
                Some(at),
                if may_be_a_requeue { "(re)queued" } else { "submitted" },
                job.user.as_ref().map_or(String::new(), |user| format!("by {user}")),
            )
        }),
        (Some((at, number)), _) if number == job.number => Some(moment(Some(at), "submitted", "with its array")),
        (Some((at, number)), _) => {
            Some(moment(Some(at), "submitted", format!("no earlier than this, when {} was submitted", whose(number))))
        }
        (None, Some((at, number))) => {
            Some(moment(Some(at), "submitted", format!("no later than this, when {} was submitted", whose(number))))
        }
        (None, None) => None,
    }
}

/// The first restart and the last two stand alone; those between are one line.
fn folded(restarts: &[Interruption]) -> Vec<&[Interruption]> {
    match restarts.len() {
        0..=RESTARTS_IN_FULL => restarts.chunks(1).collect(),
        length => {
            vec![&restarts[..1], &restarts[1..length - 2], &restarts[length - 2..length - 1], &restarts[length - 1..]]
        }
    }
}

pub fn timeline(job: &Job) -> Vec<Moment> {
    let run_after = |number: u32| {
        job.attempts
            .binary_search_by_key(&number, |attempt| attempt.ordinal)
            .ok()
            .and_then(|index| started(&job.attempts[index]))
    };
    let mut moments = submitted(job).into_iter().chain(run_after(0)).collect_vec();
    let mut told = 0;
    for group in folded(&job.restarts) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (from, to) = (first.restart.unwrap_or(0), last.restart.unwrap_or(0));
        if from > told + 1 {
            moments.push(moment(None, numbers(told + 1, from - 1), "no record"));
        }
        let says = match group {
            [only] => {
                words::interruption(only) + &only.attempt.map_or(String::new(), |index| ran_for(&job.attempts[index]))
            }
            _ if group.iter().map(words::interruption).all_equal() => {
                format!("each time {}", words::interruption(first))
            }
            _ => words::tally(group),
        };
        let unrecorded = ((to - from + 1) as usize).saturating_sub(group.len());
        moments.push(moment(
            first.at,
            numbers(from, to),
            if unrecorded > 0 { format!("{says}, {unrecorded} with no record") } else { says },
        ));
        moments.extend(run_after(to));
        told = to;
    }
    let last = job.last();
    if last.state.is_some_and(|state| state.has_ended() && state != State::Requeued)
        && job.restarts.last().is_none_or(|restart| restart.attempt != Some(job.attempts.len() - 1))
    {
        let by = last
            .cancelled_by
            .as_ref()
            .map_or(String::new(), |by| format!(" by {}{by}", if by.parse::<u32>().is_ok() { "uid " } else { "" }));
        let why = job.killed.as_ref().map_or(String::new(), |killed| format!(": {}", words::interruption(killed)));
        moments.push(moment(
            last.end,
            "ended",
            format!("{}{by}{why}{}", last.state_word.as_deref().unwrap_or(""), ran_for(last)),
        ));
    }
    moments
}

/// The interruptions whose evidence is shown: the latest of each cause, those that have one first.
pub fn highlights(job: &Job, most: usize) -> Vec<&Interruption> {
    let latest = job
        .interruptions()
        .collect_vec()
        .into_iter()
        .rev()
        .filter(|told| !told.evidence.is_empty())
        .unique_by(|told| told.cause);
    let ranked = latest.sorted_by_key(|told| told.cause.family()).collect_vec();
    let has_known = ranked.iter().any(|told| told.cause != Cause::Unknown);
    ranked
        .into_iter()
        .filter(|told| !has_known || told.cause != Cause::Unknown)
        .take(most)
        .sorted_by_key(|told| told.at)
        .collect()
}

pub fn evidence_heading(told: &Interruption) -> String {
    let subject = told.restart.map_or("its end".into(), |number| format!("restart {number}"));
    match told.confidence {
        None => format!("What shows {subject}"),
        Some(confidence) => format!("Evidence for {subject} ({}, {confidence})", words::cause(told.cause)),
    }
}

/// Who else the incident behind an interruption hit.
pub fn company(told: &crate::model::Explanation, own: &Interruption) -> Option<(String, String)> {
    let incident = told.incidents.iter().find(|incident| Some(&incident.id) == own.incident.as_ref())?;
    let others = |jobs: &[String], fate: &str| {
        let others = jobs.iter().filter(|job| **job != told.job.label).collect_vec();
        (!others.is_empty()).then(|| {
            format!("{} {fate} at that moment: {}", words::count(others.len(), "other job"), words::some_of(&others, 5))
        })
    };
    let says =
        [others(&incident.requeued, "requeued"), others(&incident.killed, "killed")].into_iter().flatten().join("; ");
    Some((says, incident.id.clone()))
}
