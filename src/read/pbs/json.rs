//! PBS Pro's `qstat -f -F json` for jobs, queues and the server, and `pbsnodes -F json`.

use serde_json::Value;

use super::attributes::Attributes;
use crate::model::{Scope, Time};
use crate::read::json::Element;
use crate::read::sink::Sink;

/// Nested attributes get the dotted names that the text form gives them.
fn flatten(prefix: &str, value: Value, all: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => {
            let dot = if prefix.is_empty() { "" } else { "." };
            fields.into_iter().for_each(|(name, value)| flatten(&format!("{prefix}{dot}{name}"), value, all));
        }
        Value::String(text) => all.push((prefix.to_owned(), text)),
        Value::Number(number) => all.extend(number.as_f64().map(|number| (prefix.to_owned(), number.to_string()))),
        other => all.push((prefix.to_owned(), other.to_string())),
    }
}

pub fn read(element: &Element, sink: &mut Sink) {
    let Some(taken_at) = element.timestamp.and_then(Time::from_epoch) else { return };
    super::open(sink);
    sink.pasted_date = Some(taken_at);
    let mut all = Vec::new();
    match serde_json::from_str(element.text) {
        Ok(value) => flatten("", value, &mut all),
        Err(error) => return sink.skip(element.line, format!("this JSON element cannot be read: {error} of it")),
    }
    match element.list {
        "Jobs" => {
            let mut attributes = Attributes::default();
            all.iter().for_each(|(name, value)| attributes.set(name, value));
            attributes.put_snapshot(element.name, Some(taken_at), element.line, sink);
        }
        "nodes" => {
            let value = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
            super::nodes::put_all(vec![(super::nodes::node(element.name, value), element.line)], sink);
        }
        list => {
            let scope = if list == "Queue" { Scope::Queue } else { Scope::Server };
            all.iter()
                .for_each(|(key, value)| super::setup::put(scope, element.name, (key, value), element.line, sink));
        }
    }
}
