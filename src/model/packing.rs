//! The stored form of a job's record. Changing it, or the order of a stored enum's variants, needs a migration.
//!
//! A frame is four varints (job number, source, line, length of the body) and the body. A body is a varint with a
//! bit for each number and text that is present, those numbers as varints, the lengths of those texts, and the texts.
//! A derived serialiser took a fifth of an import's time and a third more room.

use super::{Basis, Exit, JobId, Kind, Origin, Part, Record, Resources, Seen, State, Time};

const NUMBERS: usize = 19;
const TEXTS: usize = 13;

#[derive(Debug, thiserror::Error)]
#[error("a job's record does not unpack")]
pub struct Unreadable;

#[inline]
fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
fn take(bytes: &mut &[u8]) -> Option<u64> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

/// Zero stands for "absent", and small numbers of either sign stay small.
fn signed(number: i64) -> u64 {
    (((number << 1) ^ (number >> 63)) as u64).wrapping_add(1)
}

fn unsigned(stored: u64) -> Option<i64> {
    stored.checked_sub(1).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

/// The positions of the bits that are set, lowest first.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

impl Record<'_> {
    pub(super) fn pack(&self, bytes: &mut Vec<u8>) {
        let part = match self.id.part {
            Part::Whole => 0,
            Part::Raw => 1,
            Part::Range => 2,
            Part::Task(index) => 3 + 2 * u64::from(index),
            Part::Component(offset) => 4 + 2 * u64::from(offset),
        };
        // Each time is stored as its distance from the one before.
        let mut before = 0i64;
        let mut time =
            |time: Option<Time>| time.map_or(0, |Time(at)| signed(at.wrapping_sub(std::mem::replace(&mut before, at))));
        let optional = |number: Option<u32>| number.map_or(0, |number| u64::from(number) + 1);
        let Resources { cpus, nodes, gpus, billing, memory_mb } = self.resources;
        #[rustfmt::skip]
        let numbers: [u64; NUMBERS] = [
            time(self.at), time(self.submit), time(self.eligible), time(self.start), time(self.end),
            part, self.raw_id.map_or(0, |raw| signed(raw.wrapping_sub(self.id.number) as i64)), self.repeat.into(),
            self.kind as u64, self.basis as u64 | u64::from(self.pbs_pro) << 2 | u64::from(self.never_eligible) << 3,
            self.state.map_or(0, |state| state as u64 + 1), optional(self.restarts),
            self.exit.map_or(0, |exit| signed(i64::from(exit.code) << 8 | i64::from(exit.signal))), optional(self.limit),
            cpus.into(), nodes.into(), gpus.into(), billing.into(), memory_mb,
        ];
        #[rustfmt::skip]
        let texts: [&str; TEXTS] = [
            self.name, self.user, self.account, self.partition, self.qos, self.reason, self.nodes, self.id.server,
            self.id.range, self.failed_node, self.by, self.other_state, self.details,
        ];
        let all = || numbers.iter().copied().chain(texts.iter().map(|text| text.len() as u64));
        let mask = all().enumerate().fold(0, |mask, (position, number)| mask | u64::from(number != 0) << position);
        put(bytes, mask);
        bits(mask).for_each(|position| {
            put(bytes, numbers.get(position).copied().unwrap_or_else(|| texts[position - NUMBERS].len() as u64))
        });
        bits(mask >> NUMBERS).for_each(|position| bytes.extend_from_slice(texts[position].as_bytes()));
    }
}

/// A packed record with just enough in front to find it.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub number: u64,
    pub source: u32,
    pub line: u64,
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Frame<'a>, Unreadable>> {
        std::iter::from_fn(move || {
            let mut rest = Some(std::mem::take(&mut bytes)).filter(|rest| !rest.is_empty())?;
            let mut frame = || {
                let (number, source, line) = (take(&mut rest)?, take(&mut rest)?.try_into().ok()?, take(&mut rest)?);
                let length = take(&mut rest)?.try_into().ok()?;
                let body;
                (body, bytes) = rest.split_at_checked(length)?;
                Some(Frame { number, source, line, body })
            };
            Some(frame().ok_or(Unreadable))
        })
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        [self.number, self.source.into(), self.line, self.body.len() as u64]
            .into_iter()
            .for_each(|number| put(bytes, number));
        bytes.extend_from_slice(self.body);
    }

    /// Adds the record to a list. It is large, so it is built in place rather than returned.
    pub fn open_into(&self, records: &mut Vec<Seen<'a>>) -> Result<(), Unreadable> {
        self.unpack(records).ok_or(Unreadable)
    }

    fn unpack(&self, records: &mut Vec<Seen<'a>>) -> Option<()> {
        let mut rest = self.body;
        let mask = take(&mut rest)?;
        let mut numbers = [0; NUMBERS + TEXTS];
        for position in bits(mask) {
            *numbers.get_mut(position)? = take(&mut rest)?;
        }
        let mut all_text = std::str::from_utf8(rest).ok()?;
        let mut texts = [""; TEXTS];
        for position in bits(mask >> NUMBERS) {
            (texts[position], all_text) = all_text.split_at_checked(numbers[NUMBERS + position].try_into().ok()?)?;
        }
        let [
            at,
            submit,
            eligible,
            start,
            end,
            part,
            raw_id,
            repeat,
            kind,
            flags,
            state,
            restarts,
            exit,
            limit,
            cpus,
            node_count,
            gpus,
            billing,
            memory_mb,
            ..,
        ] = numbers;
        let [name, user, account, partition, qos, reason, nodes, server, range, failed_node, by, other_state, details] =
            texts;
        let part = match part {
            0 => Part::Whole,
            1 => Part::Raw,
            2 => Part::Range,
            _ if part % 2 == 1 => Part::Task(((part - 3) / 2) as u32),
            _ => Part::Component(((part - 4) / 2) as u32),
        };
        let mut before = 0i64;
        let mut time = |stored| {
            before = before.wrapping_add(unsigned(stored)?);
            Some(Time(before))
        };
        let optional = |stored: u64| stored.checked_sub(1).map(|number| number as u32);
        let (kind, basis) = (Kind::from_repr(kind as usize)?, Basis::from_repr(flags as usize & 3)?);
        #[rustfmt::skip]
        records.push(Seen {
            origin: Origin { source: self.source, line: self.line },
            record: Record {
                at: time(at), submit: time(submit), eligible: time(eligible), start: time(start), end: time(end),
                id: JobId { number: self.number, part, range, server },
                raw_id: unsigned(raw_id).map(|offset| self.number.wrapping_add_signed(offset)),
                repeat: repeat as u16, pbs_pro: flags & 4 != 0, never_eligible: flags & 8 != 0,
                state: state.checked_sub(1).and_then(|state| State::from_repr(state as usize)),
                restarts: optional(restarts), limit: optional(limit),
                exit: unsigned(exit).map(|exit| Exit { code: (exit >> 8) as i32, signal: exit as u8 }),
                resources: Resources { cpus: cpus as u32, nodes: node_count as u32, gpus: gpus as u32, billing: billing as u32, memory_mb },
                kind, basis, name, user, account, partition, qos, reason, nodes, failed_node, by, other_state, details,
            },
        });
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_comes_back_and_damage_is_noticed() {
        #[rustfmt::skip]
        let full = Record {
            id: JobId { number: 900, part: Part::Component(2), range: "a", server: "b" }, kind: Kind::Ended,
            at: Some(Time(5)), submit: Some(Time(-3)), eligible: Some(Time(-3)), start: Some(Time(1 << 33)), end: Some(Time(0)),
            repeat: 2, basis: Basis::Yearless, pbs_pro: true, never_eligible: true, restarts: Some(0), limit: Some(u32::MAX),
            state: Some(State::Other), exit: Some(Exit { code: -3, signal: 9 }), raw_id: Some(7),
            resources: Resources { cpus: 1, nodes: 2, gpus: 3, billing: 4, memory_mb: 5 },
            failed_node: "c", by: "d", other_state: "e", details: "f", reason: "g", qos: "h", partition: "i", account: "j",
            user: "k", name: "名", nodes: "m",
        };
        for record in [full, Record { id: JobId::new(900, Part::Task(0)), ..Record::default() }] {
            let (mut body, mut records) = (Vec::new(), Vec::new());
            record.pack(&mut body);
            let frame = Frame { number: 900, source: 1, line: 2, body: &body };
            frame.open_into(&mut records).unwrap();
            assert_eq!(records[0].record, record);
            assert!(Frame { body: &body[..body.len() - 1], ..frame }.open_into(&mut records).is_err());
        }
    }
}
