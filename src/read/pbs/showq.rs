//! `showq` from Maui and Moab.

use super::checkjob::maui_state;
use crate::model::{Details, JobId, Kind, Record, Resources, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;

fn section(line: &str) -> Option<()> {
    let title = line.strip_suffix("-----")?.trim_end_matches('-').to_ascii_lowercase();
    ["active jobs", "idle jobs", "eligible jobs", "blocked jobs"].contains(&title.as_str()).then_some(())
}

fn row(line: &str) -> Option<(Record<'_>, &str)> {
    let [id, user, state, cpus, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let id = JobId::pbs(id.trim_end_matches(['*', '+', '-']))?;
    let resources = Resources { cpus: cpus.parse().ok()?, ..Resources::default() };
    Some((
        Record { id, kind: Kind::Snapshot, user, state: Some(maui_state(state)?), resources, ..Record::default() },
        state,
    ))
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let (_, line) = lines.take(|line| section(line.trim()))?;
    super::open(sink);
    super::note_in_use("maui", line, sink);
    lines.take(|line| line.starts_with("JOB").then_some(()));
    let at = sink.snapshot_time(None, None);
    while let Some(((record, word), line)) = lines.take(row) {
        let is_a_hold = word == "Deferred" || (word.ends_with("Hold") && word != "Hold");
        let details = Details {
            hold: is_a_hold.then(|| word.trim_end_matches("Hold").replace("Deferred", "Defer")),
            ..Details::default()
        };
        sink.job(Topic::JobSnapshot, &mut Record { at, details: &details.to_json(), ..record }, line);
    }
    Some(())
}
