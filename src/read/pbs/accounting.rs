//! A record of the accounting log of Torque or PBS Pro.

use super::attributes::Attributes;
use super::logs::Moment;
use crate::model::{JobId, Kind, Record, State, Topic};
use crate::read::sink::Sink;

/// `key=value` words. PBS Pro quotes some values.
fn attributes(message: &str) -> Attributes<'_> {
    let mut attributes = Attributes::default();
    let mut rest = message;
    while let Some(equals) = memchr::memchr(b'=', rest.as_bytes()) {
        let (name, value) = (&rest[..equals], &rest[equals + 1..]);
        let (value, end) = value.strip_prefix('"').map_or((value, b' '), |quoted| (quoted, b'"'));
        let length = memchr::memchr(end, value.as_bytes()).unwrap_or(value.len());
        attributes.set(name.trim_ascii_start(), &value[..length]);
        rest = value.get(length + 1..).unwrap_or("");
    }
    attributes
}

/// How far the stamp of an S or E record is from the epoch inside it: the error of the zone in use.
pub fn zone_error(letter: &str, message: &str, stamp: crate::model::Time) -> Option<i64> {
    let key = match letter {
        "S" => " start=",
        "E" => " end=",
        _ => return None,
    };
    let start = memchr::memmem::find(message.as_bytes(), key.as_bytes())? + key.len();
    let apart = message.get(start..start + 10)?.parse::<i64>().ok()? - stamp.0;
    let quarters = (apart + 450).div_euclid(900) * 900;
    ((apart - quarters).abs() <= 60 && quarters.abs() <= 26 * 3600).then_some(quarters)
}

pub fn read(letter: &str, id: &str, message: &str, moment: &mut Moment, sink: &mut Sink) -> Result<(), String> {
    let kind = match letter {
        "Q" => Kind::Submitted,
        "S" => Kind::Started,
        "T" => Kind::Resumed,
        "E" => Kind::Ended,
        "R" => Kind::Requeued,
        "D" | "A" => Kind::Cancelled,
        _ => {
            sink.pass_over();
            return Ok(());
        }
    };
    let id = JobId::pbs(id).ok_or_else(|| format!("{id:?} is not a job id"))?;
    attributes(message).finish(id, sink, |mut record, _, sink| {
        let own_time = match kind {
            Kind::Started => Some(record.start.ok_or("the S record has no start time")?),
            Kind::Ended => Some(record.end.ok_or("the E record has no end time")?),
            _ => None,
        };
        if kind == Kind::Ended {
            // Some versions write an E record with exit 0 for a job that was deleted before it ran.
            let ran = record.start.is_some() && !record.nodes.is_empty();
            record.exit = record.exit.filter(|_| ran);
            record.state = if ran {
                record.exit.map(|exit| State::of_pbs_exit(exit.code, record.pbs_pro))
            } else {
                Some(State::Cancelled)
            };
        }
        moment.put(Topic::Accounting, Record { kind, at: own_time, ..record }, sink);
        Ok(())
    })?
}
