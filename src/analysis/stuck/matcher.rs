//! Holds a job's request against the nodes, one requirement at a time. The one that leaves too few is the answer.

use itertools::Itertools;

use super::Wait;
use crate::analysis::node_status::NodeStatus;
use crate::model::{DAY, Narrowing, Scheduler, Scope, Time, hostlist};

pub const QUEUE_PROPERTIES: &str = "with the queue's properties";

type Test<'t> = Box<dyn Fn(&NodeStatus) -> bool + 't>;

struct Requirement<'t> {
    says: String,
    test: Test<'t>,
}

fn requirement<'t>(says: String, test: impl Fn(&NodeStatus) -> bool + 't) -> Option<Requirement<'t>> {
    Some(Requirement { says, test: Box::new(test) })
}

pub enum Outcome {
    /// Too little is known of the nodes or the request.
    Unknown,
    Fits,
    /// The requirement that no set of nodes meets.
    NeverFits(String),
    /// Enough nodes fit, but not without these.
    Unhealthy(Vec<NodeStatus>),
}

pub struct Match {
    pub outcome: Outcome,
    pub narrowing: Vec<Narrowing>,
    /// The list of nodes is partial, so the outcome is a likelihood.
    pub is_partial: bool,
    pub unmatched_features: Vec<String>,
}

/// A node whose features are unknown is given the benefit of the doubt. Under PBS a host name serves as a feature.
fn has_feature(node: &NodeStatus, feature: &str) -> bool {
    node.name == feature
        || node.facts.features.as_ref().is_none_or(|features| features.iter().any(|own| own == feature))
}

fn has_features(node: &NodeStatus, wanted: &str) -> bool {
    wanted.split('|').any(|choice| choice.split(['&', ',']).all(|feature| has_feature(node, feature)))
}

impl Wait<'_> {
    /// The properties that Maui adds for the job's queue. It passes over a value that is only a node count.
    pub(super) fn queue_features(&self) -> Vec<&str> {
        let is_enforced = self.site.uses("maui").is_some() || self.site.uses("pbs_sched").is_none();
        let value = self.queue("resources_default.neednodes").map(|setting| setting.value.as_str());
        value
            .filter(|value| is_enforced && value.parse::<u32>().is_err())
            .map_or(Vec::new(), |value| value.split(':').collect())
    }

    fn in_partition(&self) -> Option<Requirement<'_>> {
        if let Some(allowed) = &self.details.partitions {
            let partition_of = |node: &NodeStatus| {
                self.site.settings.value(Scope::Maui, &format!("NODECFG[{}]", node.name), "partition")
            };
            return requirement(format!("in partition {allowed}"), move |node| {
                partition_of(node).is_none_or(|own| allowed.split(',').any(|name| name == own))
            });
        }
        let names = self.job.partition.as_deref().filter(|_| self.engine.cluster.scheduler == Scheduler::Slurm)?;
        let lists: Option<Vec<_>> =
            names.split(',').map(|name| self.site.settings.value(Scope::Queue, name, "nodes")).collect();
        let members: Option<foldhash::HashSet<_>> =
            lists.map(|lists| hostlist::expand(&lists.join(",")).names.into_iter().collect());
        // squeue cuts partition names without a mark.
        let belongs = move |node: &NodeStatus| {
            node.facts.partitions.is_empty()
                || node
                    .facts
                    .partitions
                    .iter()
                    .cartesian_product(names.split(','))
                    .any(|(own, name)| own == name || (name.len() == 9 && own.starts_with(name)))
        };
        requirement(format!("in partition {names}"), move |node| {
            members.as_ref().map_or_else(|| belongs(node), |members| members.contains(&node.name))
        })
    }

    /// The nodes of reservations that never end and do not admit this job.
    fn reserved_for_others(&self) -> Vec<(String, Vec<String>)> {
        let settings = &self.site.settings;
        let admits = |list: Option<&str>, name: &Option<String>| {
            list.zip(name.as_deref()).is_some_and(|(list, name)| {
                list.split([',', ':']).any(|own| own.trim_end_matches(['+', '=', '*']) == name)
            })
        };
        let standing = settings
            .within(Scope::Maui)
            .filter(|setting| setting.name.starts_with("SRCFG[") && setting.key == "hostlist")
            .filter(|setting| {
                let value = |key| settings.value(Scope::Maui, &setting.name, key);
                let lists = [
                    ("userlist", &self.job.user),
                    ("grouplist", &self.details.group),
                    ("classlist", &self.job.partition),
                    ("accountlist", &self.job.account),
                ];
                value("period") == Some("INFINITY")
                    && value("qoslist").is_none()
                    && !lists.iter().any(|(key, name)| admits(value(key), name))
            });
        let endless = settings.within(Scope::Reservation).filter(|setting| setting.key == "nodes").filter(|setting| {
            let value = |key| settings.value(Scope::Reservation, &setting.name, key);
            let time = |key| value(key).and_then(|seconds| seconds.parse().ok()).map(Time);
            // Slurm gives an unlimited reservation a year.
            let is_endless = time("starttime")
                .zip(time("endtime"))
                .is_some_and(|(start, end)| end - start >= 364 * DAY && self.as_of.is_none_or(|now| start <= now));
            is_endless && self.details.reservation.as_ref() != Some(&setting.name)
        });
        standing
            .chain(endless)
            .map(|setting| {
                (
                    setting.name.trim_start_matches("SRCFG[").trim_end_matches(']').to_owned(),
                    hostlist::expand(&setting.value).names,
                )
            })
            .collect()
    }

    fn requirements(&self) -> Vec<Requirement<'_>> {
        let details = &self.details;
        let of_queue = self.queue_features();
        // Counts, brackets and parentheses in a Slurm constraint are beyond a plain yes or no for each node.
        let own = details.features.as_deref().filter(|features| !features.contains(['*', '[', '('])).unwrap_or("");
        let own = own.split('&').filter(|feature| !feature.is_empty() && !of_queue.contains(feature)).join("&");
        let named = |list: &Option<String>| list.clone().map(|list| (hostlist::expand(&list).names, list));
        let resources = self.job.last().resources;
        let gpus = resources.gpus / resources.nodes.max(1);
        let of_queue = of_queue.join("&");
        let mut all = vec![
            self.in_partition(),
            requirement(format!("{QUEUE_PROPERTIES} {of_queue}"), {
                let wanted = of_queue.clone();
                move |node| has_features(node, &wanted)
            })
            .filter(|_| !of_queue.is_empty()),
            requirement(format!("with the features {own}"), {
                let wanted = own.clone();
                move |node| has_features(node, &wanted)
            })
            .filter(|_| !own.is_empty()),
            named(&details.required_nodes).filter(|(names, _)| names.len() as u32 >= resources.nodes).and_then(
                |(names, list)| {
                    let is_pbs = self.engine.cluster.scheduler == Scheduler::Pbs;
                    requirement(format!("asked for by name: {list}"), move |node| {
                        names.iter().any(|name| node.name == *name || (is_pbs && has_feature(node, name)))
                    })
                },
            ),
            named(&details.excluded_nodes).and_then(|(names, _)| {
                requirement("not excluded by the job".into(), move |node| !names.contains(&node.name))
            }),
            details.cpus_per_node.filter(|cpus| *cpus > 1).and_then(|cpus| {
                requirement(format!("with {cpus} cores"), move |node| node.facts.cpus.is_none_or(|own| own >= cpus))
            }),
            details.memory_mb_per_node.filter(|memory| *memory > 0).and_then(|memory| {
                requirement(format!("with {memory} MB of memory"), move |node| {
                    node.facts.memory_mb.is_none_or(|own| own >= memory)
                })
            }),
            requirement(format!("with {gpus} GPUs"), move |node| node.facts.gpus.is_none_or(|own| own >= gpus))
                .filter(|_| gpus > 0),
        ];
        for (name, nodes) in self.reserved_for_others() {
            all.push(requirement(format!("outside the standing reservation {name}"), move |node| {
                !nodes.contains(&node.name)
            }));
        }
        all.into_iter().flatten().collect()
    }

    /// Maui packs the parts of a request onto one node where they fit; Slurm gives each its own.
    fn is_enough(&self, nodes: &[&NodeStatus]) -> bool {
        let packs = self.engine.cluster.scheduler == Scheduler::Pbs
            && self.site.settings.value(Scope::Maui, "", "jobnodematchpolicy") != Some("EXACTNODE");
        let parts_on = |node: &&NodeStatus| {
            if packs {
                node.facts.cpus.map_or(1 << 20, |cpus| (cpus / self.details.cpus_per_node.unwrap_or(1).max(1)).max(1))
            } else {
                1
            }
        };
        let asked = self.job.last().resources;
        let cores = nodes.iter().map(|node| node.facts.cpus.unwrap_or(u32::MAX)).fold(0, u32::saturating_add);
        // A request for cores alone names no node count.
        nodes.iter().map(parts_on).fold(0, u32::saturating_add) >= asked.nodes.max(1)
            && (asked.nodes > 0 || cores >= asked.cpus)
    }

    pub(super) fn match_nodes(&self) -> Match {
        let is_partial = !self.site.lists_all_nodes();
        let mut left = self.site.nodes.iter().collect_vec();
        let mut narrowing = Vec::new();
        let mut note = |requirement: String, left: &[&NodeStatus]| {
            narrowing.push(Narrowing { requirement, nodes_left: left.len(), enough: self.is_enough(left) });
            self.is_enough(left)
        };
        let mut outcome = Outcome::Unknown;
        if !left.is_empty() {
            let wanted = self.job.last().resources.nodes.max(1);
            let asked = self.job.last().resources;
            let size =
                if asked.nodes == 0 && asked.cpus > 1 { format!("{} cores", asked.cpus) } else { wanted.to_string() };
            let known = format!(
                "{} (the job needs {size})",
                if is_partial { "nodes in the evidence" } else { "nodes in the cluster" }
            );
            let mut failed = (!note(known, &left))
                .then(|| format!("as many as {size}{}", if asked.nodes == 0 { "" } else { " nodes" }));
            for Requirement { says, test } in self.requirements() {
                if failed.is_none() {
                    left.retain(|node| test(node));
                    failed = (!note(says.clone(), &left)).then_some(says);
                }
            }
            let sick = |nodes: &[&NodeStatus]| {
                nodes.iter().filter(|node| node.is_unhealthy()).map(|node| (*node).clone()).collect_vec()
            };
            let (healthy, required) = (
                left.iter().copied().filter(|node| !node.is_unhealthy()).collect_vec(),
                hostlist::expand(self.details.required_nodes.as_deref().unwrap_or("")).names,
            );
            let sick_and_required = sick(&left)
                .into_iter()
                .filter(|node| required.contains(&node.name) && required.len() as u32 <= wanted)
                .collect_vec();
            outcome = match failed {
                Some(_) if is_partial => Some(sick(&self.site.nodes.iter().collect_vec()))
                    .filter(|sick| !sick.is_empty())
                    .map_or(Outcome::Unknown, Outcome::Unhealthy),
                Some(requirement) => Outcome::NeverFits(requirement),
                None if !note("in service".into(), &healthy) => Outcome::Unhealthy(sick(&left)),
                None if !sick_and_required.is_empty() => Outcome::Unhealthy(sick_and_required),
                None => {
                    let is_free = |node: &&NodeStatus| {
                        node.facts.cpus.zip(node.facts.cpus_in_use).is_none_or(|(all, used)| {
                            all.saturating_sub(used) >= self.details.cpus_per_node.unwrap_or(1)
                        })
                    };
                    note("with enough free cores".into(), &healthy.into_iter().filter(is_free).collect_vec());
                    Outcome::Fits
                }
            };
        }
        // Among a few of the nodes, the requirement that none of them meets is not the answer.
        if is_partial
            && matches!(outcome, Outcome::Unhealthy(_))
            && narrowing.last().is_some_and(|step| step.requirement != "in service")
        {
            narrowing.clear();
        }
        let wanted = self
            .details
            .features
            .iter()
            .filter(|features| !features.contains(['*', '[', '(', '|']))
            .flat_map(|features| features.split(['&', ',']))
            .chain(self.queue_features());
        let is_unmatched = |feature: &&str| {
            !self.site.nodes.is_empty() && !self.site.nodes.iter().any(|node| has_feature(node, feature))
        };
        Match {
            outcome,
            narrowing,
            is_partial,
            unmatched_features: wanted.unique().filter(is_unmatched).map(str::to_owned).collect(),
        }
    }
}
