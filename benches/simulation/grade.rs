//! Holds jobtrace's JSON against what the simulation knows to be true.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde_json::Value;

use super::{Attempt, Cause};

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub right: usize,
    pub of: usize,
}

impl Share {
    fn of(verdicts: impl Iterator<Item = bool>) -> Share {
        verdicts.fold(Share { right: 0, of: 0 }, |share, is_right| Share {
            right: share.right + usize::from(is_right),
            of: share.of + 1,
        })
    }

    pub fn percent(self) -> f64 {
        100.0 * self.right as f64 / self.of as f64
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.2}% ({} of {})", self.percent(), self.right, self.of)
    }
}

pub struct Hidden {
    pub precision: Share,
    pub recall: Share,
    /// Of the restarts that were put down to a node.
    pub node_precision: Share,
    /// Of the restarts that a node did cause.
    pub node_recall: Share,
}

/// `listed` is `jobs --restarted --json` for the last attempts alone.
pub fn hidden_restarts(attempts: &[Attempt], listed: &Value) -> Hidden {
    let last_causes: HashMap<_, _> =
        attempts.iter().filter(|own| !own.is_last).map(|own| (own.id(), own.cause)).collect();
    let found: HashMap<_, _> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|job| (job["job"].as_str().unwrap(), job["causes"][0] == "node"))
        .collect();
    let by_a_node = |id: &str| matches!(last_causes.get(id), Some(Some(Cause::Node(_))));
    Hidden {
        precision: Share::of(found.keys().map(|id| last_causes.contains_key(*id))),
        recall: Share::of(last_causes.keys().map(|id| found.contains_key(id.as_str()))),
        node_precision: Share::of(found.iter().filter(|(_, said)| **said).map(|(id, _)| by_a_node(id))),
        node_recall: Share::of(
            last_causes.keys().filter(|id| by_a_node(id)).map(|id| found.get(id.as_str()) == Some(&true)),
        ),
    }
}

/// How many of the true incidents `incidents --json` lists with exactly their jobs.
pub fn incidents(attempts: &[Attempt], listed: &Value) -> Share {
    let jobs = |incident: &Value| {
        ["requeued", "killed"]
            .iter()
            .flat_map(|fate| incident[fate].as_array().unwrap())
            .map(|id| id.as_str().unwrap().to_owned())
            .collect::<BTreeSet<_>>()
    };
    let found: HashSet<_> = listed.as_array().unwrap().iter().map(jobs).collect();
    let moment = |own: &Attempt| Some((own.end, std::mem::discriminant(&own.cause?)));
    let truth =
        attempts.iter().filter_map(|own| Some((moment(own)?, own.id()))).into_grouping_map().collect::<BTreeSet<_>>();
    Share::of(truth.values().map(|jobs| found.contains(jobs)))
}

pub fn suspects(listed: &Value) -> Vec<String> {
    listed
        .as_array()
        .unwrap()
        .iter()
        .filter(|node| node["suspect"] == true)
        .map(|node| node["node"].as_str().unwrap().to_owned())
        .sorted()
        .collect()
}
