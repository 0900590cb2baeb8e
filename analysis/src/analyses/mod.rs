//! The built-in analyses. Each turns a selection and its own options into SQL, from its `.sql` files.

pub mod alignment;
pub(crate) mod bearing;
pub mod breakdown;
pub mod compare;
pub mod events;
pub mod explain;
pub mod group;
pub mod heatmap;
pub mod info;
pub mod latency;
pub mod neighbours;
pub mod only;
pub mod overlap;
pub mod throttle;
pub(crate) mod timeline;
pub mod top;
pub mod vfs;
pub mod waits;
pub mod writeback;
