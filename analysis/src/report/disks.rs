//! Chooses the disks to draw, and the owners that each of them tells apart.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Deserialize;

use super::owners::{Owners, Who, roles};
use super::source::Source;
use crate::diagnosis::Finding;
use crate::engine::Answer;
use crate::error::Error;
use crate::model::recording::DiskName;
use crate::sql::fill;

const MAX_DISKS: usize = 12;
/// Of one disk's owners: those that took most time, and those with the slowest I/O.
const HEAVIEST: usize = 6;
const SLOWEST: usize = 2;
/// The processes of one culprit or victim, at one disk.
const MAX_OF_A_PARTY: usize = 6;
/// Each costs a comparison for every I/O.
const MAX_OWNERS: usize = 64;
const MAX_BINS: usize = 1200;
/// As many cells of the heat maps fill about half of the page.
const MAX_CELLS: usize = 180_000;
/// About as many rows of a heat map as one owner's I/Os fill.
const USUAL_ROWS: usize = 16;

#[derive(Deserialize)]
struct Sender {
    host: String,
    device: String,
    mapper_name: Option<String>,
    #[serde(flatten)]
    who: Who,
    ios: usize,
    max_ns: Option<i64>,
    disk_ios: usize,
    place: usize,
}

pub struct Disk {
    pub name: DiskName,
    pub mapper_name: Option<String>,
    pub ios: usize,
}

pub struct Disks {
    /// First those with a finding, and then the busiest.
    pub shown: Vec<Disk>,
    pub left_out: usize,
    /// The I/Os of each owner that is told apart at a disk, and of each disk's others.
    shares: Vec<usize>,
}

impl Disks {
    pub fn query(source: &Source, owners: &Owners, from_sums: bool) -> String {
        fill(include_str!("senders.sql"), &[("rows", &source.senders(owners, from_sums))])
    }

    /// From the answer to that. It gives the chosen owners their numbers.
    pub fn choose(
        senders: &Answer,
        findings: &[Finding],
        owners: &mut Owners,
    ) -> Result<Self, Error> {
        let senders: Vec<Sender> = senders.parse()?;
        let first = senders.iter().filter(|sender| sender.place == 1);
        let mut shown = Vec::from_iter(first.map(|sender| Disk {
            name: DiskName { host: sender.host.clone(), device: sender.device.clone() },
            mapper_name: sender.mapper_name.clone(),
            ios: sender.disk_ios,
        }));
        let rank =
            |disk: &Disk| findings.iter().position(|it| it.scope.device() == Some(&disk.name));
        shown.sort_by_key(|disk| rank(disk).unwrap_or(usize::MAX));
        let left_out = shown.split_off(shown.len().min(MAX_DISKS)).len();

        let each = shown.iter().map(|disk| telling(&senders, &disk.name, findings));
        let mut ranked = Vec::from_iter(each.flat_map(|own| own.into_iter().enumerate()));
        ranked.sort_by_key(|&(turn, _)| turn);
        let mut chosen = BTreeSet::new();
        for (_, sender) in ranked {
            if chosen.len() < MAX_OWNERS {
                chosen.insert(sender.who.owner());
                owners.number(sender.who.owner());
            }
        }
        let shares = shown.iter().flat_map(|disk| {
            let own = senders.iter().filter(|it| it.is_at(&disk.name));
            let named = own.filter(|it| chosen.contains(&it.who.owner()));
            let mut shares = Vec::from_iter(named.map(|it| it.ios));
            shares.push(disk.ios - shares.iter().sum::<usize>());
            shares
        });
        Ok(Self { shares: shares.collect(), shown, left_out })
    }

    /// SQL for their rows.
    pub fn condition(&self) -> String {
        let each = Vec::from_iter(self.shown.iter().map(|it| format!("({})", it.name.condition())));
        if each.is_empty() { "false".into() } else { format!("({})", each.join(" OR ")) }
    }

    /// With only an I/O or two in each bin the charts would be noise, and too many would not fit.
    pub fn most_bins(&self) -> usize {
        let busiest = self.shown.iter().map(|disk| disk.ios).max().unwrap_or(0);
        let mut bins = (busiest / 40).clamp(MAX_BINS / 10, MAX_BINS);
        while self.shares.iter().map(|&ios| ios.min(bins * USUAL_ROWS)).sum::<usize>() > MAX_CELLS {
            bins = bins * 3 / 4;
        }
        bins
    }
}

impl Sender {
    fn is_at(&self, disk: &DiskName) -> bool {
        self.host == disk.host && self.device == disk.device
    }
}

/// The most telling first. One may come twice.
fn telling<'a>(all: &'a [Sender], disk: &DiskName, findings: &[Finding]) -> Vec<&'a Sender> {
    let mut own = Vec::from_iter(all.iter().filter(|sender| sender.is_at(disk)));
    let mut chosen = Vec::new();
    for finding in findings.iter().filter(|finding| finding.scope.host() == disk.host) {
        for role in 0..2 {
            let party = own.iter().filter(|sender| roles(finding, &sender.who.owner())[role]);
            chosen.extend(party.take(MAX_OF_A_PARTY));
        }
    }
    chosen.extend(own.iter().take(HEAVIEST));
    own.sort_by_key(|sender| Reverse(sender.max_ns));
    chosen.extend(own.iter().take(SLOWEST));
    chosen
}
