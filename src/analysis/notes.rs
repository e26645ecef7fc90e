//! What a reader should know beside the verdict: where the sources disagree, and what a deletion may hide.

use itertools::Itertools;

use super::chain::{Chain, Run};
use super::engine::Engine;
use crate::model::{Cause, Evidence, Kind, Period, Scheduler, State, hostlist};
use crate::store::Result;

impl Engine<'_> {
    pub(super) fn notes(&self, chain: &Chain) -> Result<Vec<Evidence>> {
        Ok(self.disagreements(chain).into_iter().chain(self.deletion(chain.last())?).collect())
    }

    /// Under PBS a deleted job can exit with 0, and Maui deletes the jobs of a node that stays down.
    fn deletion(&self, run: &Run) -> Result<Option<Evidence>> {
        const MOST_NODES: usize = 256;
        let deleted = run.clue(Kind::Cancelled).filter(|_| self.cluster.scheduler == Scheduler::Pbs);
        let Some((deleted, at)) = deleted.and_then(|seen| Some((seen, seen.at?))) else { return Ok(None) };
        if run.facts.state == Some(State::Completed) {
            return Ok(Some(
                self.cite(deleted.origin, "it was deleted while it ran, so its exit status of 0 may be no success"),
            ));
        }
        for node in hostlist::expand(run.facts.nodes).names.iter().take(MOST_NODES) {
            let outages = self.outages_of(node, Period::around(at, 0))?;
            let outage = outages
                .iter()
                .find(|outage| outage.cause == Some(Cause::NodeUnresponsive) && Some(outage.from) >= run.facts.start);
            if let Some(outage) = outage {
                return Ok(Some(
                    self.cite(outage.origin, format!("{node} had stopped responding before the job was deleted")),
                ));
            }
        }
        Ok(None)
    }

    fn disagreements(&self, chain: &Chain) -> Vec<Evidence> {
        let mut notes = Vec::new();
        for shift in &chain.shifts {
            let mismatch = self.mismatch(shift);
            let fix =
                mismatch.fitting.first().map_or(String::new(), |zone| format!("; import it again with --tz {zone}"));
            notes.push(self.cite(
                shift.origin,
                format!(
                    "this source's times are not in {}, so they were moved to fit the others{fix}",
                    mismatch.read_in
                ),
            ));
        }
        if let Some((count, origin)) =
            chain.last().counter().filter(|(count, _)| (*count as usize) < chain.runs.len() - 1)
        {
            notes.push(self.cite(
                origin,
                format!("the scheduler counts {count} restarts, but {} attempts are on record", chain.runs.len()),
            ));
        }
        for run in &chain.runs {
            let endings = run.seen.iter().filter_map(|seen| match seen.kind {
                Kind::RequeuedForNode | Kind::KilledByNode => Some((State::NodeFail, seen)),
                Kind::Preempted if self.cluster.scheduler == Scheduler::Slurm => Some((State::Preempted, seen)),
                Kind::Accounting => seen.state.filter(|state| state.has_ended()).map(|state| (state, seen)),
                _ => None,
            });
            let told = run.facts.state.filter(|state| *state != State::Requeued);
            if let Some(((other, seen), told)) = endings.into_iter().find(|(state, _)| Some(*state) != told).zip(told) {
                notes.push(self.cite(
                    seen.origin,
                    format!("sources disagree: this says {} of a run that another calls {}", other.word(), told.word()),
                ));
            }
            let named = run
                .seen
                .iter()
                .filter(|seen| hostlist::only(seen.failed_node).is_some())
                .unique_by(|seen| seen.failed_node)
                .collect_vec();
            if let [one, other, ..] = named[..] {
                notes.push(self.cite(
                    other.origin,
                    format!("sources name different failed nodes: {} and {}", one.failed_node, other.failed_node),
                ));
            }
        }
        notes
    }
}
