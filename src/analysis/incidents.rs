//! Groups interruptions and node faults into incidents.

use itertools::Itertools;

use super::engine::Engine;
use super::outages::outages;
use crate::model::{Cause, Confidence, DAY, Family, HOUR, Hit, Incident, Loss, Outage, Period, Time, Zone, hostlist};
use crate::store::Result;

/// Node faults this close together have one cause.
const SAME_FAULT: i64 = 2;
/// Room on either side of a period, so that an incident on its edge is seen whole.
const MARGIN: i64 = 120;

enum Member<'m> {
    Job(&'m Hit),
    Node(&'m Outage),
}

impl Member<'_> {
    fn at(&self) -> Time {
        match self {
            Member::Job(hit) => hit.at.unwrap_or_default(),
            Member::Node(outage) => outage.from,
        }
    }

    /// What members of one incident share, and how far apart they can lie.
    fn bond(&self) -> (Family, Option<String>, i64) {
        let Member::Job(hit) = self else { return (Family::Node, None, SAME_FAULT) };
        let family = hit.cause.family();
        match family {
            // A launch that is retried for hours would otherwise be thousands of incidents.
            Family::Launch => {
                (family, Some(format!("{} {}", self.at().0 / HOUR, hit.nodes.first().unwrap_or(&hit.job))), HOUR)
            }
            Family::Requeued if hit.cause == Cause::RequeuedExitCode => (family, Some(hit.job.clone()), 0),
            Family::Requeued => (family, None, 1),
            _ => (family, None, SAME_FAULT),
        }
    }
}

pub fn incident_id(at: Time, zone: Zone, family: Family, first: &str) -> String {
    let digits = at.plain(zone).replace(['-', ':'], "").replace(' ', "-");
    // The id names a file and is typed into shells.
    let first = first
        .trim_end_matches(']')
        .replace("].", ".")
        .replace(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c), "_");
    format!("{digits}-{family}-{first}")
}

fn in_host_order(nodes: impl Iterator<Item = String>) -> Vec<String> {
    nodes.sorted_by(|a, b| hostlist::natural(a).cmp(&hostlist::natural(b))).dedup().collect()
}

fn incident<'m>(members: &[&Member<'m>], zone: Zone) -> Option<(Incident, Vec<&'m Hit>)> {
    let (hits, faults): (Vec<&Hit>, Vec<&Outage>) = members.iter().partition_map(|member| match **member {
        Member::Job(hit) => itertools::Either::Left(hit),
        Member::Node(outage) => itertools::Either::Right(outage),
    });
    // Setting an idle node down is routine.
    if hits.is_empty() && faults.iter().all(|fault| fault.cause == Some(Cause::NodeAdminDown)) {
        return None;
    }
    let hits = hits.into_iter().sorted_by_key(|hit| (hit.number, hit.job.len(), &hit.job, hit.at)).collect_vec();
    let causes = hits.iter().map(|hit| hit.cause).chain(faults.iter().filter_map(|fault| fault.cause)).counts();
    let is_vague = |cause: Cause| matches!(cause, Cause::Node | Cause::Launch | Cause::Requeued);
    let (&cause, _) =
        causes.iter().min_by_key(|(cause, count)| (is_vague(**cause), std::cmp::Reverse(**count), **cause))?;
    let stated = faults.iter().map(|_| Some(Confidence::Confirmed));
    let blamed = in_host_order(hits.iter().flat_map(|hit| hit.nodes.clone()));
    let nodes = in_host_order(blamed.iter().cloned().chain(faults.iter().map(|fault| fault.node.clone())));
    let jobs = |requeued: bool| {
        hits.iter().filter(|hit| hit.restart.is_some() == requeued).map(|hit| hit.job.clone()).dedup().collect()
    };
    // The jobs' own times and nodes come first, so that node records which arrive later leave the id as it is.
    let at = hits.iter().filter_map(|hit| hit.at).min().unwrap_or(members[0].at());
    let first = blamed.first().or(nodes.first()).or(hits.first().map(|hit| &hit.job))?;
    let incident = Incident {
        id: incident_id(at, zone, cause.family(), first),
        at,
        cause,
        confidence: hits
            .iter()
            .filter(|hit| hit.cause == cause)
            .map(|hit| hit.confidence)
            .chain(stated)
            .max()
            .flatten(),
        requeued: jobs(true),
        killed: jobs(false),
        users: hits.iter().filter_map(|hit| hit.user.clone()).sorted().dedup().collect(),
        loss: Loss::total(hits.iter().map(|hit| hit.loss)),
        nodes,
    };
    Some((incident, hits))
}

/// Two jobs that preempt in the same second are two incidents, unless a victim leaves it open whose it was.
fn by_preemptor<'g, 'm>(group: Vec<&'g Member<'m>>) -> Vec<Vec<&'g Member<'m>>> {
    let preemptor = |member: &&Member| match member {
        Member::Job(hit) if hit.cause == Cause::Preempted => hit.by.clone(),
        _ => None,
    };
    if group.iter().any(|member| preemptor(member).is_none()) {
        vec![group]
    } else {
        group.into_iter().into_group_map_by(preemptor).into_values().collect()
    }
}

impl Engine<'_> {
    pub(super) fn outages_of(&self, node: &str, period: Period) -> Result<Vec<Outage>> {
        let history = self.store.node_history(self.cluster.id, node, period.widened(30 * DAY))?;
        let touches =
            |outage: &Outage| period.overlaps(Period { from: outage.from, to: outage.until.unwrap_or(Period::ALL.to) });
        Ok(outages(&history).into_iter().filter(touches).collect())
    }

    /// The outages that began with a fault in this period.
    fn faults(&self, period: Period) -> Result<Vec<Outage>> {
        let changes = self.store.node_changes(self.cluster.id, period)?;
        let nodes = changes.iter().filter(|record| record.change.takes_down()).map(|record| &record.node).unique();
        let all: Vec<_> = nodes.map(|node| self.outages_of(node, period)).flatten_ok().try_collect()?;
        Ok(all
            .into_iter()
            .filter(|outage| {
                period.contains(outage.from) && outage.cause.is_some_and(|cause| cause.family() == Family::Node)
            })
            .collect())
    }

    /// Draws up again every incident that began in these periods.
    pub(super) fn regroup(&self, periods: Vec<Period>) -> Result<()> {
        let whole_hours = |period: Period| {
            let Period { from, to } = period.widened(MARGIN);
            Period { from: Time(from.0.div_euclid(HOUR) * HOUR), to: Time(to.0.div_euclid(HOUR) * HOUR + HOUR - 1) }
        };
        for period in Period::merged(periods.into_iter().map(whole_hours).collect(), HOUR) {
            let (hits, faults) =
                (self.store.hits(self.cluster.id, period.widened(MARGIN))?, self.faults(period.widened(MARGIN))?);
            let caused = hits.iter().filter(|hit| !matches!(hit.cause, Cause::Unknown | Cause::RequeuedCron));
            let members =
                caused.map(Member::Job).chain(faults.iter().map(Member::Node)).map(|member| (member.bond(), member));
            let members = members.sorted_by(|a, b| (&a.0, a.1.at()).cmp(&(&b.0, b.1.at()))).collect_vec();
            let groups = members.chunk_by(|a, b| a.0 == b.0 && b.1.at() - a.1.at() <= a.0.2);
            let groups = groups.flat_map(|group| by_preemptor(group.iter().map(|(_, member)| member).collect()));
            let incidents = groups
                .filter_map(|group| incident(&group, self.cluster.zone))
                .filter(|(incident, _)| period.contains(incident.at));
            self.store.replace_incidents(self.cluster.id, period, &incidents.collect_vec())?;
        }
        Ok(())
    }
}
