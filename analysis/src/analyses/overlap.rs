//! The stalls and slow I/Os that coincided with writeback.

use std::collections::BTreeSet;

use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::recording::stack::Stacks;
use crate::model::recording::{DiskName, Recording};
use crate::model::selection::Selection;
use crate::sql::{fill, literal};

const LATENCIES: &str = "SELECT * FROM latencies ORDER BY host, device, op, writeback";

pub struct Options {
    /// An I/O is slow from this latency on. By default, from its kind's p99 outside writeback.
    pub min_ns: Option<i64>,
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// A row for each flusher's pass.
    Passes,
    /// A row for each stall and slow I/O, with its pass.
    Each,
    /// The latency inside and outside writeback.
    Latency,
}

pub struct Overlap {
    pub chosen: Query,
    /// [`View::Latency`] from the tables that `chosen` leaves in the engine, so it must run second.
    pub latency: Query,
}

pub fn queries(
    engine: &Engine,
    selection: &Selection,
    options: &Options,
) -> Result<Overlap, Error> {
    let filter = engine.filter(selection, Level::Above)?;
    let is_slow = options.min_ns.map_or("q2c_ns > p99_ns".into(), |ns| format!("q2c_ns >= {ns}"));
    let tables = fill(
        include_str!("overlap.sql"),
        &[
            ("stacks", &filter.on_stacks()),
            ("who", &filter.on_who()),
            ("sharing", &sharing(&engine.recording)),
            ("is_slow", &is_slow),
        ],
    );
    let view = match options.view {
        View::Passes => include_str!("overlap_passes.sql"),
        View::Each => include_str!("overlap_each.sql"),
        View::Latency => LATENCIES,
    };
    Ok(Overlap {
        chosen: Query::new(engine, format!("{tables}\n{view}")),
        latency: Query::new(engine, LATENCIES),
    })
}

/// Rows of a host, a device, and each device that has a disk in common with it.
fn sharing(recording: &Recording) -> String {
    let stacks = Stacks::of(recording);
    let disks = recording.devices().into_iter().filter(|(_, device)| device.parent.is_none());
    let disks = disks.map(|(segment, device)| {
        let name = DiskName { host: segment.host().to_owned(), device: device.device.clone() };
        (stacks.beneath(&name), name)
    });
    let disks: BTreeSet<_> = disks.collect();
    let rows = disks.iter().flat_map(|(beneath, name)| {
        let others = disks.iter().filter(|(others, _)| !others.is_disjoint(beneath));
        others.map(|(_, other)| {
            format!(
                "({})",
                [&name.host, &name.device, &other.device].map(|text| literal(text)).join(", ")
            )
        })
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() { "('', '', '')".to_owned() } else { rows.join(", ") }
}
