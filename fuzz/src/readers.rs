//! Every reader, and the linking of whatever they find. The modules are included by path, so that polars is not built.
#![no_main]
#![allow(dead_code, unused_imports)]

#[macro_use]
#[path = "../../src/pattern.rs"]
mod pattern;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/parallel.rs"]
mod parallel;
#[path = "../../src/read/mod.rs"]
mod read;
#[path = "../../src/analysis"]
mod analysis {
    pub mod chain;
    pub mod order;
}

use analysis::chain::{Zones, build};
use model::{Batch, Frame, Time, Zone};

fn link(batch: Batch) -> Result<(), model::Unreadable> {
    let zones = Zones { of_source: &|_| Zone::Europe__Berlin, cluster: Zone::Europe__Berlin };
    for (cluster, piece) in &batch {
        let mut records = Vec::new();
        piece.shelves.values().flat_map(|bytes| Frame::all(bytes)).try_for_each(|frame| frame?.open_into(&mut records))?;
        records.sort_by_key(|seen| seen.id);
        for family in records.chunk_by(|a, b| a.id.number == b.id.number) {
            assert!(build(family, cluster.scheduler, &zones).iter().all(|chain| !chain.runs.is_empty()));
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = read::Options::new(Zone::Europe__Berlin, Time(1_800_000_000));
    read::read(bytes, "input".as_ref(), 0, &options, link).expect("what was packed unpacks");
});
