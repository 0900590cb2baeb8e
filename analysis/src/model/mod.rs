//! What a recording holds: its segments, their events paired into I/Os, and calls linked to those.

mod device_filter;
pub(crate) mod filter;
pub(crate) mod link;
pub(crate) mod log_kind;
pub(crate) mod owner;
pub(crate) mod pair;
pub(crate) mod periods;
pub(crate) mod readings;
pub mod recording;
pub(crate) mod sampled;
pub mod selection;
pub mod stage;
pub(crate) mod title;
pub mod unmatched;
pub(crate) mod waits;
pub mod workload_filter;
