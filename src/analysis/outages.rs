//! A node's records joined into the times it was out of service.

use crate::model::{NodeChange, NodeRecord, Outage};

/// The log, the event table and a snapshot can each date one event a little differently.
const SAME_EVENT: i64 = 10;

/// What a record says, as a line of evidence.
pub fn describe(record: &NodeRecord) -> String {
    let what = match record.change {
        NodeChange::Unresponsive => "stopped responding and was marked down",
        NodeChange::ResumeTimedOut => "did not power up in time",
        NodeChange::Rebooted => "rebooted unexpectedly",
        NodeChange::SetDown | NodeChange::Failed => "was set down",
        NodeChange::PrologFailed => "was drained after a prolog failed",
        NodeChange::LaunchFailed => "was drained after a launch failed",
        NodeChange::Drained => "was drained",
        NodeChange::ReasonSet => "was given a reason",
        NodeChange::Planned => "was taken out of use",
        NodeChange::Reconnected => "answered again, with no reboot on record",
        NodeChange::Resumed => "was returned to service",
        NodeChange::Seen => return format!("{} is {}", record.node, record.state),
    };
    let speaks_for_itself = record.change <= NodeChange::Rebooted || record.change == NodeChange::PrologFailed;
    let by = if record.by.is_empty() || record.by == "slurm" { String::new() } else { format!(" by {}", record.by) };
    let reason =
        if record.reason.is_empty() || speaks_for_itself { String::new() } else { format!(": {}", record.reason) };
    format!("{} {what}{by}{reason}", record.node)
}

/// `history` is one node's, oldest first.
pub fn outages(history: &[NodeRecord]) -> Vec<Outage> {
    let mut outages: Vec<Outage> = Vec::new();
    let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    for (index, record) in history.iter().enumerate() {
        let Some(at) = record.at else { continue };
        let current = outages.last_mut().filter(|outage| outage.until.is_none_or(|until| at <= until + 1));
        if record.change.brings_back() {
            if let Some(outage) = current {
                outage.until = outage.until.or(Some(at));
                outage.reconnected |= record.change == NodeChange::Reconnected;
            }
            continue;
        }
        if record.change > NodeChange::Drained {
            continue;
        }
        let cause = record.change.cause();
        // A node that is already out does not fail again by rebooting or being given another reason.
        let goes_on = |outage: &&mut Outage| {
            at - outage.from <= SAME_EVENT
                || (record.change != NodeChange::Unresponsive && (outage.cause.is_some() || cause.is_none()))
                || (outage.until.is_some() && outage.cause == cause)
        };
        match current.filter(goes_on) {
            Some(outage) => {
                let is_successor = outage.until.is_some_and(|until| at >= until) && !record.state.is_empty();
                outage.until = if is_successor { record.until } else { outage.until.max(record.until) };
                if at - outage.from <= 2 {
                    outage.cause = outage.cause.into_iter().chain(cause).min();
                    outage.by = outage.by.take().or(text(&record.by));
                    outage.reason =
                        outage.reason.take().into_iter().chain(text(&record.reason)).max_by_key(String::len);
                }
            }
            None => {
                // The log gives the reason on a line of its own.
                let nearby = history[index.saturating_sub(3)..]
                    .iter()
                    .take(7)
                    .filter(|other| other.at.is_some_and(|own| own.near(at, 2)));
                let reason = text(&record.reason).or_else(|| {
                    nearby.filter(|other| other.change == NodeChange::ReasonSet).find_map(|other| text(&other.reason))
                });
                let (node, by) = (record.node.clone(), text(&record.by));
                outages.push(Outage {
                    node,
                    from: at,
                    until: record.until,
                    cause,
                    reason,
                    by,
                    reconnected: false,
                    origin: record.origin,
                });
            }
        }
    }
    outages
}
