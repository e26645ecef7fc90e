//! `pbsnodes`, and the server's own list of nodes.

use crate::model::{NodeFacts, NodeRecord, NodeState, Resources, Scope, Time, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{self, between, owned};

/// The mom's message can hold commas, so it ends only at the next key of the status.
fn message(status: &str) -> Option<String> {
    let text = status.split_once("message=")?.1;
    let is_key =
        |rest: &str| rest.split_once('=').is_some_and(|(key, _)| key.bytes().all(|byte| byte.is_ascii_lowercase()));
    owned(
        &text[..text
            .match_indices(',')
            .map(|(comma, _)| comma)
            .find(|comma| is_key(&text[comma + 1..]))
            .unwrap_or(text.len())],
    )
}

/// The cores named in `0/322.head,1/322.head` or `0-3,6/762.head`.
fn cores_in_use(jobs: &str) -> u32 {
    let slots = jobs.split(',').filter_map(|item| item.trim().split('/').next()).filter(|slots| !slots.is_empty());
    let size = |slots: &str| {
        slots.split_once('-').and_then(|(low, high)| high.parse::<u32>().ok()?.checked_sub(low.parse().ok()?))
    };
    slots.map(|slots| size(slots).unwrap_or(0).saturating_add(1)).fold(0, u32::saturating_add)
}

pub fn node<'t>(name: &str, value: impl Fn(&str) -> &'t str) -> NodeRecord {
    let status = format!(",{}", value("status"));
    let status_of = |key: &str| between(&status, &format!(",{key}="), ",");
    let either = |torque, pro| Some(value(torque)).filter(|text| !text.is_empty()).unwrap_or(value(pro));
    let facts = NodeFacts {
        cpus: either("np", "resources_available.ncpus").parse().ok(),
        cpus_in_use: value("resources_assigned.ncpus").parse().ok().or(Some(cores_in_use(value("jobs")))),
        memory_mb: Resources::megabytes(status_of("physmem").unwrap_or(value("resources_available.mem"))),
        // Torque leaves the line out for a node without any.
        gpus: either("gpus", "resources_available.ngpus").parse().ok().or((!value("np").is_empty()).then_some(0)),
        features: Some(values::list(value("properties"))),
        message: message(&status),
        ..NodeFacts::default()
    };
    let at = status_of("rectime").and_then(|seconds| Time::from_epoch(seconds.parse().ok()?));
    let [node, state, reason] = [name, value("state"), either("note", "comment")].map(str::to_owned);
    NodeRecord { node, at, state, reason, facts, ..NodeRecord::default() }
}

/// A dead node's own status is stale, so the newest report among them dates them all.
pub fn put_all(nodes: Vec<(NodeRecord, u64)>, sink: &mut Sink) {
    let live = nodes.iter().filter(|(node, _)| !NodeState::parse(&node.state).is_dead());
    let at = sink.snapshot_time(live.filter_map(|(node, _)| node.at).max(), None);
    for (node, line) in nodes.into_iter().filter(|(node, _)| !node.node.is_empty()) {
        sink.node(Topic::NodeSnapshot, NodeRecord { at, ..node }, line);
    }
}

fn is_host_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-[]".contains(&byte))
}

fn take_node(lines: &mut Lines) -> Option<(NodeRecord, u64)> {
    lines.skip_blanks();
    super::attribute(lines.following()?).filter(|(name, _)| matches!(*name, "state" | "Mom"))?;
    let (name, line) = lines.take(|line| Some(line.trim()).filter(|name| is_host_name(name)))?;
    let all: Vec<_> = std::iter::from_fn(|| lines.take(super::attribute)).map(|(attribute, _)| attribute).collect();
    Some((
        node(name, |wanted| all.iter().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value.trim_end())),
        line,
    ))
}

pub fn read(lines: &mut Lines, sink: &mut Sink, command: Option<&CommandLine>) -> Option<()> {
    let nodes: Vec<_> = std::iter::from_fn(|| take_node(lines)).collect();
    let line = nodes.first()?.1;
    super::open(sink);
    if command.map_or(nodes.len() > 1, CommandLine::lists_everything) {
        sink.setting(Scope::Listing, "", ("all_nodes", "true"), line);
    }
    put_all(nodes, sink);
    Some(())
}

/// A line of `server_priv/nodes` (`node01 np=8 bigmem`) or of `pbsnodes -ln` (`node01 offline bad DIMM`).
pub fn read_line(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let (record, line) = lines.take(|line| {
        let (name, rest) = line.split_once([' ', '\t']).filter(|(name, _)| is_host_name(name))?;
        let node = name.to_owned();
        if let Some(cpus) = rest.split_whitespace().take(8).find_map(|word| word.strip_prefix("np=")?.parse().ok()) {
            let features =
                Some(rest.split_whitespace().filter(|word| !word.contains('=')).map(str::to_owned).collect());
            let facts = NodeFacts { cpus: Some(cpus), features, ..NodeFacts::default() };
            return Some(NodeRecord { node, facts, ..NodeRecord::default() });
        }
        let (state, note) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        // Prose such as "node down again" lacks the column's padding.
        let is_state = rest.starts_with(' ')
            && state.split(',').all(|word| matches!(word, "down" | "offline" | "state-unknown" | "job-exclusive"));
        is_state.then(|| NodeRecord {
            node,
            state: state.to_owned(),
            reason: note.trim().to_owned(),
            ..NodeRecord::default()
        })
    })?;
    super::open(sink);
    if record.state.is_empty() && sink.context.file_name() == "nodes" {
        sink.setting(Scope::Listing, "", ("all_nodes", "true"), 1);
    }
    put_all(vec![(record, line)], sink);
    Some(())
}
