//! The tables in which the tracker remembers things from one record to the next.

pub mod activities;
pub mod addresses;
pub mod alarms;
pub mod chains;
pub mod dirtiers;
pub mod driver;
mod free_ids;
pub mod readings;
pub mod silent_volumes;
pub mod skips;
pub mod sleeps;
pub mod slots;
pub mod slowest;
pub mod stacking;
pub mod submitters;
pub mod totals;
pub mod waits;
