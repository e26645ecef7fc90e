//! Torque's `qstat -x` and `pbsnodes -x`.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::attributes::Attributes;
use crate::model::Scope;
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;

/// Torque's documents are 4 deep.
const MAX_DEPTH: usize = 16;

/// Calls `record` with the attributes of each `<Job>` or `<Node>`, named as in the text forms.
fn walk(text: &str, mut record: impl FnMut(&str, &[(String, String)])) -> Result<(), String> {
    let mut reader = Reader::from_str(text);
    // A long document arrives in pieces, each of whole records.
    reader.config_mut().allow_unmatched_ends = true;
    let (mut path, mut attributes, mut value) = (Vec::<String>::new(), Vec::new(), String::new());
    loop {
        match reader.read_event().map_err(|error| format!("the XML cannot be read: {error}"))? {
            Event::Start(_) if path.len() == MAX_DEPTH => {
                return Err(format!("the XML is nested more than {MAX_DEPTH} deep"));
            }
            Event::Start(tag) if tag.name().as_ref() != "Data" => {
                path.push(tag.name().as_ref().to_owned());
                value.clear();
            }
            Event::Text(text) => value += text.as_ref(),
            Event::GeneralRef(name) => {
                value += &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default()
            }
            Event::End(_) => {
                match &path[..] {
                    [kind] => record(kind, &std::mem::take(&mut attributes)),
                    [_, names @ ..] => attributes.push((names.join("."), std::mem::take(&mut value))),
                    [] => {}
                }
                path.pop();
            }
            Event::Eof if path.is_empty() => return Ok(()),
            Event::Eof => return Err("the XML is cut short".into()),
            _ => {}
        }
    }
}

pub fn read(lines: &mut Lines, sink: &mut Sink, command: Option<&CommandLine>) -> Option<()> {
    let first = lines.peek()?.trim_start();
    let opens = ["<Data>", "<Job>", "<Node>"].iter().any(|tag| first.starts_with(tag));
    (opens || (first.starts_with("<?xml") && (first.contains("<Data>") || lines.following()?.contains("<Data>"))))
        .then_some(())?;
    let length =
        lines.rest().iter().position(|line| line.contains("</Data>")).map_or(lines.rest().len(), |last| last + 1);
    let (text, line) = (lines.rest()[..length].join("\n"), lines.number());
    lines.advance(length);
    super::open(sink);
    let mut nodes = Vec::new();
    let walked = walk(&text, |kind, all| {
        let value = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value.trim());
        if kind == "Job" {
            let mut attributes = Attributes::default();
            all.iter().for_each(|(name, value)| attributes.set(name, value.trim()));
            attributes.put_snapshot(value("Job_Id"), None, line, sink);
        } else if kind == "Node" {
            nodes.push((super::nodes::node(value("name"), value), line));
        }
    });
    if command.map_or(nodes.len() > 1, |command| !nodes.is_empty() && command.lists_everything()) {
        sink.setting(Scope::Listing, "", ("all_nodes", "true"), line);
    }
    super::nodes::put_all(nodes, sink);
    walked.unwrap_or_else(|reason| sink.skip(line, reason));
    Some(())
}
