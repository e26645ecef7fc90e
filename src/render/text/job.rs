//! One job's story: the verdict, the timeline, the evidence and the next step.

use itertools::Itertools;

use super::Screen;
use crate::model::{Confidence, Explanation, HOUR, Job, Stuck, Time, Zone};
use crate::render::advice::{COMMAND, advice};
use crate::render::timeline::{company, evidence_heading, highlights, timeline};
use crate::render::words;

const MEMBERS_LISTED: usize = 8;

pub fn explanation(screen: &mut Screen, told: &Explanation, now: Time) {
    let (job, zone) = (&told.job, told.cluster.zone);
    screen.title(&words::headline(told));
    if !told.members.is_empty() {
        members(screen, told);
        if job.interruptions().next().is_none() && told.stuck.is_none() {
            return;
        }
        screen.heading(&format!("{} in detail", job.label));
    }
    let paragraphs =
        told.stuck.iter().map(|stuck| stuck_sentence(stuck, zone, now)).chain([words::verdict(job).join(" ")]);
    paragraphs.filter(|text| !text.is_empty()).for_each(|text| screen.paragraph(&text));

    screen.gap();
    let rows = timeline(job)
        .into_iter()
        .map(|moment| vec![moment.at.map_or(String::new(), |at| at.plain(zone)), moment.label, moment.says]);
    screen.table("  ", &["", "", ""], &rows.collect_vec());
    if let Some(stuck) = &told.stuck {
        why_stuck(screen, stuck);
    }
    for own in highlights(job, if told.stuck.is_some() { 1 } else { 2 }) {
        screen.heading(&evidence_heading(own));
        screen.evidence(&own.evidence[..own.evidence.len().min(5)]);
        if let Some((others, id)) = company(told, own).filter(|(others, _)| !others.is_empty()) {
            screen.item(&others);
            screen.verbatim(
                "  ",
                &if told.is_stored {
                    format!("the whole incident: jobtrace incidents {id}")
                } else {
                    format!("incident {id}")
                },
            );
        }
    }
    notes(screen, told);
    let steps = advice(told);
    if !steps.is_empty() {
        screen.heading("Next");
    }
    for (text, command) in steps.iter().map(|step| step.split_once(COMMAND).unwrap_or((step, ""))) {
        screen.item(text);
        if !command.is_empty() {
            screen.verbatim("    ", command);
        }
    }
}

pub fn stuck_sentence(stuck: &Stuck, zone: Zone, now: Time) -> String {
    let likely = if stuck.confidence == Some(Confidence::Likely) { " (likely)" } else { "" };
    let waiting = match stuck.waiting_helps {
        Some(true) => " Waiting will help.",
        Some(false) => " Waiting will not help.",
        None => "",
    };
    let age = stuck
        .as_of
        .filter(|at| now - *at > HOUR)
        .map_or(String::new(), |at| format!(" That was at {}, {} ago.", at.plain(zone), words::duration(now - at)));
    format!("{}{likely}.{waiting}{age}", stuck.says)
}

fn why_stuck(screen: &mut Screen, stuck: &Stuck) {
    if !stuck.narrowing.is_empty() {
        screen.gap();
        let first_short = stuck.narrowing.iter().position(|step| !step.enough);
        let rows = stuck.narrowing.iter().enumerate().map(|(index, step)| {
            vec![
                step.nodes_left.to_string(),
                step.requirement.clone(),
                if Some(index) == first_short { "<- too few".into() } else { String::new() },
            ]
        });
        screen.table("  ", &[">Nodes", "Requirement", ""], &rows.collect_vec());
    }
    if !stuck.evidence.is_empty() {
        screen.heading("Evidence");
        screen.evidence(&stuck.evidence);
    }
}

fn members(screen: &mut Screen, told: &Explanation) {
    let is_of_note = |member: &&Job| member.interruptions().next().is_some();
    let of_note = told
        .members
        .iter()
        .filter(is_of_note)
        .sorted_by_key(|member| std::cmp::Reverse(member.restart_count))
        .collect_vec();
    if of_note.is_empty() {
        return;
    }
    let lost = words::loss(crate::model::Loss::total(of_note.iter().map(|member| member.loss())))
        .map_or(String::new(), |lost| format!(" They lost {lost}."));
    screen.paragraph(&format!(
        "Causes: {}.{lost}",
        words::tally(of_note.iter().flat_map(|member| member.interruptions()))
    ));
    screen.gap();
    let row = |member: &&Job| {
        vec![
            member.label.clone(),
            member.last().state_word.clone().unwrap_or_default(),
            member.restart_count.to_string(),
            member.interruptions().last().map(words::interruption).unwrap_or_default(),
        ]
    };
    screen.table(
        "  ",
        &["Job", "State", ">Restarts", "Last cause"],
        &of_note.iter().take(MEMBERS_LISTED).map(row).collect_vec(),
    );
    if of_note.len() > MEMBERS_LISTED {
        screen.item(&format!("and {} more", of_note.len() - MEMBERS_LISTED));
    }
}

fn notes(screen: &mut Screen, told: &Explanation) {
    if told.job.notes.is_empty() && told.namesakes.is_empty() && told.not_visible.is_empty() {
        return;
    }
    screen.heading("Notes");
    screen.evidence(&told.job.notes[..told.job.notes.len().min(3)]);
    for other in told.namesakes.iter().rev().take(3) {
        let when =
            other.times().min().map_or(String::new(), |at| format!(", submitted {}", at.plain(told.cluster.zone)));
        screen.item(&format!(
            "An earlier job had the same id: {}'s{when}, {}.",
            other.user.as_deref().unwrap_or("someone"),
            other.last().state_word.as_deref().unwrap_or("state unknown")
        ));
    }
    told.not_visible.iter().for_each(|note| screen.item(note));
}
