//! The rows behind the charts.

use serde::Deserialize;

use crate::model::recording::DiskName;

/// A row of any of the charts' queries.
#[derive(Debug, Deserialize, PartialEq)]
pub struct OfDisk<T> {
    host: String,
    device: String,
    #[serde(flatten)]
    pub row: T,
}

impl<T> OfDisk<T> {
    pub fn new(disk: &DiskName, row: T) -> Self {
        Self { host: disk.host.clone(), device: disk.device.clone(), row }
    }
}

pub fn of_disk<'a, T>(
    rows: &'a [OfDisk<T>],
    disk: &'a DiskName,
) -> impl Iterator<Item = &'a T> + Clone {
    rows.iter().filter(|of| of.host == disk.host && of.device == disk.device).map(|of| &of.row)
}

/// One owner's I/Os in one cell of a heat map.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Cell {
    pub bin: i64,
    pub bucket: Option<i64>,
    pub owner: i64,
    pub ios: i64,
    pub read_bytes: Option<i64>,
    pub write_bytes: Option<i64>,
    pub max_ns: Option<i64>,
    /// `None` in the thinned past.
    pub slowest_id: Option<i64>,
}
