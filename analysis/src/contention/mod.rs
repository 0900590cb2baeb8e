//! Who waited for whom at a disk. docs/diagnosis.md explains the method.
//!
//! A first pass over the recording learns each disk's [`Baselines`]. A second shares out each
//! wait, one segment at a time.

mod baselines;
mod bursts;
mod by_window;
mod ceiling;
mod charge;
mod charges;
mod context_facts;
mod disk;
mod interval_union;
mod kept_ios;
mod lasting;
mod load;
mod mean_windows;
mod pacing;
mod parts;
mod party;
mod places;
mod progress;
mod request_kind;
mod reused;
mod rounded;
mod running_costs;
mod shares;
mod slowdown;
mod spread;
mod sync_waiters;
#[cfg(test)]
pub mod tests;
mod thinned;
pub mod thresholds;
mod time_order;
mod traffic;
mod usual_times;
mod window;
mod window_builder;
mod written;

pub use self::baselines::{Baseline, Baselines, LazyBaselines};
pub use self::bursts::InBurst;
pub use self::ceiling::Ceiling;
pub use self::charges::{Blocked, each_charges};
pub use self::disk::{Amount, Disk, Io, Sum};
pub use self::interval_union::IntervalUnion;
pub use self::kept_ios::KeptIos;
pub use self::party::{Party, Role, array_thread};
pub use self::request_kind::{Op, RequestKind, is_misaligned_sql};
pub use self::rounded::Source;
pub use self::shares::{Shares, Sharing, Usage};
pub use self::traffic::Traffic;
pub use self::window::{IoWaits, Stage, Window};
pub use self::window_builder::each_window;
