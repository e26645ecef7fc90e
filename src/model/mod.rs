//! Plain values: what the schedulers were seen to say, and what is concluded from it.

mod batch;
mod cause;
mod conclusion;
pub mod hostlist;
mod job_id;
mod job_state;
mod node;
mod node_state;
mod packing;
mod record;
mod resources;
mod setting;
mod source;
mod time;

pub use batch::{BLOCK_IDS, Batch, ClusterRef, Piece, SHELF_IDS};
pub use cause::{Cause, Confidence, Family, StuckCause};
pub use conclusion::*;
pub use job_id::{JobId, Part, Scheduler, TaskRange};
pub use job_state::State;
pub use node::{NodeChange, NodeFacts, NodeRecord};
pub use node_state::{NodeClass, NodeState};
pub use packing::{Frame, Unreadable};
pub use record::{Basis, Details, Exit, Kind, Record, Seen};
pub use resources::Resources;
pub use setting::{Scope, Setting, Settings};
pub use source::{Cluster, Origin, Source, Topic};
pub use time::{DAY, HOUR, Period, Time, Zone};

/// Compares as the text does, for loops where it is mostly empty. An empty text points nowhere, and glibc's AVX-512
/// `memcmp` stalls on such an address: one comparison a row took a tenth of an import.
pub fn comparable(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
