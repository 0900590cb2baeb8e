//! A flight recorder for Linux storage. The interface is the `iorec` command.
//!
//! Each line uses only those below it, and only the first prints, exits or reads flags.
//!
//! ```text
//! commands                     flags, the config file, signals, messages and exit codes
//! record_loop                  waits, drains, and answers the control socket
//! session  control             one run: segments, triggers and losses; the control socket
//! store                        the ring of segments, and snapshots
//! metrics                      what Prometheus scrapes
//! status                       how a recorder is doing
//! kernel  upload  collect      the probes; the two ends of an upload
//! sampler                      what is read from the host once a second
//! host  folder  protocol  token
//! error  notice
//! ```

mod alert;
mod background;
mod collect;
mod commands;
mod control;
mod error;
mod folder;
mod host;
mod http;
mod kernel;
mod metrics;
mod notice;
mod protocol;
mod record_loop;
mod sampler;
mod session;
mod status;
mod store;
mod token;
#[cfg(test)]
mod upgrade_tests;
mod upload;

pub use crate::commands::main;

/// For `benches/replay.rs` alone.
#[doc(hidden)]
pub mod replay {
    pub use crate::kernel::mapped::MappedArray;
    pub use crate::kernel::ring_size::RingSize;
    pub use crate::kernel::rings::{MAX_RUN, Rings};
}
