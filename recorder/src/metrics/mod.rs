//! Metrics for Prometheus: the recorder's health, and sums of what it records.
//!
//! Invariants:
//! - The record loop never waits for a scrape. It leaves its status in a [`Board`] if that is free,
//!   and the thread that thins the segments adds them to its sums.
//! - No counter falls within a run, and no series of one goes away.
//! - What has no room for a label of its own is counted under `other`.

mod board;
mod disks;
mod health;
mod listener;
mod page;
mod sleeps;
mod sums;
#[cfg(test)]
mod tests;

pub use self::board::Board;
pub use self::health::health;
pub use self::listener::Listener;
