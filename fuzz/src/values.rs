//! The parsers of single values, and the unpacking of stored records.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/model/mod.rs"]
mod model;

use model::{Frame, JobId, NodeState, Resources, State, TaskRange, hostlist};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Frame::all(bytes).try_for_each(|frame| frame?.open_into(&mut Vec::new()));
    let Ok(text) = std::str::from_utf8(bytes) else { return };
    let _ = (JobId::typed(text), State::parse(text), NodeState::parse(text).meaning());
    let _ = (Resources::from_tres(text), Resources::megabytes(text), TaskRange::parse(text).map(|range| range.contains(7)));
    hostlist::compress(&hostlist::expand(text).names);
});
