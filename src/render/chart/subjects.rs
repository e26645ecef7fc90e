//! What each chart shows.

use itertools::Itertools;
use plotters::style::RGBColor;

use super::Chart;
use super::axis::{round_down, step};
use super::layout::{Bar, Lane, Paint};
use crate::model::{
    Attempt, Explanation, Family, Hit, Incident, IncidentStory, Interruption, Job, NodeLine, Period, State, Time, Zone,
};
use crate::render::words;

const MOST_LANES: usize = 24;

/// Okabe and Ito's palette, whose colours stay apart under every common colour blindness.
fn paint(family: Family) -> Paint {
    let colour = match family {
        Family::Node => RGBColor(213, 94, 0),
        Family::Launch => RGBColor(204, 121, 167),
        Family::Preempted => RGBColor(230, 159, 0),
        Family::Requeued => RGBColor(86, 180, 233),
        Family::Unknown => RGBColor(130, 130, 130),
    };
    (colour, words::family(family))
}

const UNINTERRUPTED: Paint = (RGBColor(0, 114, 178), "not interrupted");
const WAITING: Paint = (RGBColor(208, 213, 219), "waiting");
const NODE_DOWN: Paint = (RGBColor(32, 36, 40), "node down");

fn ending(job: &Job, index: usize) -> Option<&Interruption> {
    let restart =
        job.restarts.binary_search_by_key(&Some(job.attempts[index].ordinal + 1), |restart| restart.restart).ok();
    restart.map(|found| &job.restarts[found]).or(job.killed.as_ref().filter(|_| index + 1 == job.attempts.len()))
}

/// An attempt's wait and run. One that has not ended is drawn up to `horizon`.
fn bars(job: &Job, index: usize, horizon: Time) -> impl Iterator<Item = Bar> {
    let Attempt { ordinal, submit, start, end, last_seen, .. } = job.attempts[index];
    let next = job.attempts.get(index + 1);
    // With runs missing before the next, it is drawn only as far as it is known to have gone.
    let until_next = next
        .and_then(|next| if next.ordinal == ordinal + 1 { next.submit.or(next.start) } else { last_seen.or(start) });
    let end = end.or(until_next).unwrap_or(horizon);
    let own = ending(job, index)
        .map(|told| paint(told.cause.family()))
        .or(next.map(|_| paint(Family::Unknown)))
        .unwrap_or(UNINTERRUPTED);
    let wait = submit
        .map(|from| Bar { period: Period { from, to: start.unwrap_or(end) }, paint: WAITING })
        .filter(|bar| bar.period.seconds() > 0 || start.is_none());
    wait.into_iter().chain(start.map(|from| Bar { period: Period { from, to: end.max(from) }, paint: own }))
}

/// With a little room after the last moment, where runs that go on can show.
fn span(times: impl Iterator<Item = Time>) -> Option<Period> {
    Period::spanning(times).map(|period| Period { to: period.to + (period.seconds() / 25).max(2), ..period })
}

pub fn job(told: &Explanation) -> Option<Chart> {
    let job = &told.job;
    let last_seen = job.last().last_seen.filter(|_| job.last().end.is_none());
    let period = span(job.times().chain(last_seen))?;
    let attempt_lane = |(index, attempt): (usize, &Attempt)| {
        let length = attempt.start.zip(attempt.end).map(|(start, end)| words::duration(end - start));
        let has_successor = index + 1 < job.attempts.len() && !attempt.state.is_some_and(State::has_ended);
        let outcome = ending(job, index).map(words::interruption).or(if has_successor {
            Some("end not on record".into())
        } else {
            attempt.state_word.clone()
        });
        Lane {
            label: format!("run {}", attempt.ordinal + 1),
            bars: bars(job, index, period.to).collect(),
            note: length.into_iter().chain(outcome).join(", "),
        }
    };
    let lanes = if job.attempts.len() <= MOST_LANES {
        let hidden_lane = |told: &Interruption| {
            let (number, at) = told.restart.zip(told.at).filter(|_| told.attempt.is_none())?;
            let bars = vec![Bar { period: Period::around(at, 0), paint: paint(told.cause.family()) }];
            Some((
                number,
                Lane { label: format!("run {number}"), bars, note: format!("ended: {}", words::interruption(told)) },
            ))
        };
        let recorded = job.attempts.iter().enumerate().map(|own| (own.1.ordinal + 1, attempt_lane(own)));
        let all = recorded.chain(job.restarts.iter().filter_map(hidden_lane));
        all.sorted_by_key(|(number, _)| *number).map(|(_, lane)| lane).collect_vec()
    } else {
        let runs = (0..job.attempts.len())
            .flat_map(|index| bars(job, index, period.to))
            .filter(|bar| bar.paint.1 != WAITING.1);
        let by_ending = runs
            .into_group_map_by(|bar| bar.paint.1)
            .into_iter()
            .sorted_by_key(|(name, bars)| (std::cmp::Reverse(bars.len()), *name));
        by_ending
            .map(|(name, bars)| Lane { label: name.to_owned(), note: words::count(bars.len(), "run"), bars })
            .collect()
    };
    let unrecorded = (job.last().ordinal as usize + 1).saturating_sub(job.attempts.len());
    let footnote = if unrecorded > 0 {
        format!("No start is on record for {}.", words::count(unrecorded, "run"))
    } else {
        String::new()
    };
    let summary = match (&told.stuck, job.restart_count) {
        (Some(stuck), 0) => stuck.says.clone(),
        (None, 0) => "no restart on record".into(),
        (_, count) => {
            format!("{}{}", if job.count_is_exact { "" } else { "at least " }, words::count(count, "restart"))
        }
    };
    let title = format!("Job {}: {summary}", job.label);
    Some(Chart::lanes(&title, told.cluster.zone, period, &lanes, None, &footnote))
}

pub fn incident(story: &IncidentStory) -> Option<Chart> {
    const MOST_NODES: usize = 8;
    let (incident, zone) = (&story.incident, story.cluster.zone);
    let hit = |job: &Job| {
        job.attempts.partition_point(|attempt| attempt.start.or(attempt.submit) < Some(incident.at)).saturating_sub(1)
    };
    let lost = |job: &&Job| {
        story.hits.iter().filter(|hit| hit.job == job.label).filter_map(|hit| hit.loss.cpu_hours).sum::<f64>()
    };
    let jobs = story
        .jobs
        .iter()
        .map(|job| (lost(&job), job))
        .sorted_by(|a, b| b.0.total_cmp(&a.0))
        .take(MOST_LANES)
        .map(|(_, job)| job)
        .collect_vec();
    let outages = &story.outages[..story.outages.len().min(MOST_NODES)];
    // From the start of the runs that were hit until they run again and the nodes are back.
    let of_jobs = jobs.iter().flat_map(|job| job.attempts[hit(job)..].iter().take(2).flat_map(|attempt| attempt.start));
    let core = Period::spanning(of_jobs.chain(outages.iter().filter_map(|outage| outage.until)).chain([incident.at]))?;
    let period = Period { from: core.from - (core.seconds() / 40).max(2), to: core.to + (core.seconds() / 8).max(5) };
    let node_lanes = outages.iter().map(|outage| Lane {
        label: outage.node.clone(),
        bars: vec![Bar {
            period: Period { from: outage.from, to: outage.until.unwrap_or(period.to) },
            paint: NODE_DOWN,
        }],
        note: outage
            .until
            .map_or("no return on record".into(), |until| format!("down for {}", words::duration(until - outage.from))),
    });
    let job_lanes = jobs.iter().map(|job| Lane {
        label: format!("job {}", job.label),
        bars: (0..job.attempts.len())
            .flat_map(|index| bars(job, index, period.to))
            .filter(|bar| bar.period.overlaps(period))
            .collect(),
        note: job
            .user
            .iter()
            .map(String::as_str)
            .chain([if incident.killed.contains(&job.label) { "killed" } else { "requeued" }])
            .join(", "),
    });
    let left_out = [(story.jobs.len() - jobs.len(), "job"), (story.outages.len() - outages.len(), "node")];
    let left_out = left_out
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| words::count(count, &format!("more {noun}")))
        .join(" and ");
    let footnote = if left_out.is_empty() {
        String::new()
    } else {
        format!("The greatest losses are shown, and {left_out} left out.")
    };
    let title = format!("{}: {}", words::incident_clause(story), words::victims(incident));
    Some(Chart::lanes(&title, zone, period, &node_lanes.chain(job_lanes).collect_vec(), Some(incident.at), &footnote))
}

pub fn restarts_over_time(hits: &[Hit], period: Period, zone: Zone) -> Option<Chart> {
    let step = step(period, 60);
    let by_step =
        hits.iter().filter_map(|hit| Some((round_down(hit.at?, step, zone), hit.cause.family()))).into_group_map();
    let column = |(from, families): (Time, Vec<Family>)| {
        (
            Period { from, to: from + step },
            families.into_iter().counts().into_iter().sorted().map(|(family, count)| (paint(family), count)).collect(),
        )
    };
    let columns = by_step.into_iter().sorted().map(column).collect_vec();
    let whole = columns.iter().map(|(span, _)| *span).fold(period, Period::union);
    (!columns.is_empty()).then(|| {
        Chart::columns(&format!("Interrupted runs per {}, by cause", words::duration(step)), zone, whole, &columns)
    })
}

/// `nodes` are ranked, most faults first.
pub fn fault_map(nodes: &[NodeLine], incidents: &[Incident], period: Period, zone: Zone) -> Option<Chart> {
    let faults = incidents
        .iter()
        .filter(|incident| incident.cause.family().is_site_fault())
        .flat_map(|incident| incident.nodes.iter().map(move |node| (node, incident)))
        .into_group_map();
    let faulty = nodes.iter().filter_map(|node| Some((node, faults.get(&node.node)?))).collect_vec();
    let lane = |(node, own): &(&NodeLine, &Vec<&Incident>)| Lane {
        label: node.node.clone(),
        bars: own
            .iter()
            .map(|incident| Bar { period: Period::around(incident.at, 0), paint: paint(incident.cause.family()) })
            .collect(),
        note: words::count(own.len(), "fault") + if node.suspect { ", suspect" } else { "" },
    };
    let footnote = faulty.len().checked_sub(MOST_LANES).filter(|more| *more > 0).map_or(String::new(), |more| {
        format!("The nodes with most faults are shown; not {}.", words::count(more, "more node"))
    });
    (!faulty.is_empty()).then(|| {
        Chart::lanes(
            "Faults by node",
            zone,
            period,
            &faulty.iter().take(MOST_LANES).map(lane).collect_vec(),
            None,
            &footnote,
        )
    })
}
