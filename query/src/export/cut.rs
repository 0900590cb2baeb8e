//! Copies segments with only some devices' rows and, for a bundle, with other names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iorec_schema::activity::{Activity, CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::event::{Action, Event, MAX_IDS};
use iorec_schema::operation;
use iorec_schema::rows::{Context, Device, Summary, Trigger, words};
use iorec_schema::table::Row;
use iorec_segment::{SegmentCopy, read_standalone, write_standalone};

use crate::analyses::filter::{Filter, Level};
use crate::cli::Places;
use crate::contention::DiskName;
use crate::error::Error;
use crate::recording::listing::Listed;
use crate::recording::names::Names;
use crate::recording::stack::Stacks;
use crate::recording::{Recording, Segment};
use crate::share::Pseudonyms;
use crate::sql::literal;

#[derive(Default)]
pub struct Cutter {
    /// Empty for all, as are the disks.
    hosts: Vec<String>,
    pub disks: BTreeSet<DiskName>,
    pub pseudonyms: Option<Pseudonyms>,
}

impl Cutter {
    /// A device brings the volumes on it and every disk beneath those, as their figures depend on it.
    pub fn new(places: &Places, recording: &Recording) -> Result<Self, Error> {
        let filter = Filter::new(&places.selection(), recording, Level::Above)?;
        let stacks = Stacks::of(recording);
        let disks = filter.stacks().iter().flat_map(|disk| stacks.beneath(disk)).collect();
        Ok(Self { hosts: places.hosts.clone(), disks, pseudonyms: None })
    }

    pub fn has_host(&self, host: &str) -> bool {
        (self.hosts.is_empty() || self.hosts.iter().any(|chosen| chosen == host))
            && (self.disks.is_empty() || self.disks.iter().any(|disk| disk.host == host))
    }

    fn has_disk(&self, host: &str, device: &str) -> bool {
        self.disks.is_empty()
            || self.disks.contains(&DiskName { host: host.into(), device: device.into() })
    }

    /// For one host's rows of a table that has a `device`.
    pub fn condition(&self, host: &str, column: &str) -> String {
        let names =
            self.disks.iter().filter(|disk| disk.host == host).map(|disk| literal(&disk.device));
        let names: Vec<_> = names.collect();
        if names.is_empty() { "true".into() } else { format!("{column} IN ({})", names.join(", ")) }
    }

    fn renamed<R: Row>(&mut self, rows: Vec<R>) -> Vec<R> {
        match &mut self.pseudonyms {
            Some(pseudonyms) => rows.iter().map(|row| pseudonyms.apply(row)).collect(),
            None => rows,
        }
    }

    /// Gives the new files' paths within `root`, with the marker's last.
    pub fn copy_segment(&mut self, segment: &Segment, root: &Path) -> Result<Vec<PathBuf>, Error> {
        let (files, names) = (&segment.files, Names::read(segment)?);
        let contexts = names.contexts.iter();
        let kept: Vec<_> =
            contexts.map(|context| self.has_disk(&names.host, &context.device)).collect();
        let mut copy = SegmentCopy::create(root, &files.name)?;
        let mut sieve = Sieve { contexts: &kept, ids: vec![true; MAX_IDS as usize], last_ns: None };
        let mut open = files.open_events(kept.len())?;
        open.retain_mut(|open| sieve.passes(&mut open.event));
        copy.write_open(&open)?;
        let (mut reader, mut events) = (files.events(kept.len())?, Vec::new());
        while let Some(reader) = &mut reader
            && reader.read_group(&mut events)?
        {
            events.iter_mut().for_each(|event| sieve.blank_unless_kept(event));
            copy.write_events(&events)?;
        }
        copy_activity::<FileCall>(segment, &kept, &mut copy)?;
        copy_activity::<CallCount>(segment, &kept, &mut copy)?;
        copy_activity::<Throttle>(segment, &kept, &mut copy)?;
        copy_activity::<Pass>(segment, &kept, &mut copy)?;
        copy_activity::<Commit>(segment, &kept, &mut copy)?;

        // Rows refer to contexts by position.
        let contexts = names.contexts.iter().zip(&kept).map(|(context, &is_kept)| match is_kept {
            true => context.row.clone(),
            false => Context {
                context: context.row.context,
                op: operation::NONE.into(),
                ..Context::default()
            },
        });
        copy.write_rows(&self.renamed(contexts.collect()))?;
        let devices = self.devices(segment);
        copy.write_rows(&self.renamed(devices))?;
        copy.write_rows(&self.renamed(segment.losses.clone()))?;
        let mut marker = files.marker.clone();
        if !self.disks.is_empty() {
            marker.device_filter = self.device_filter(segment);
        }
        Ok(copy.finish(self.renamed(vec![marker]).remove(0))?)
    }

    fn has_device(&self, segment: &Segment, name: &str) -> bool {
        let parent = segment.devices.iter().find(|device| device.device == name);
        self.has_disk(
            segment.host(),
            parent.and_then(|device| device.parent.as_deref()).unwrap_or(name),
        )
    }

    fn kept_words(&self, segment: &Segment, list: &Option<String>) -> Option<String> {
        let kept: Vec<_> = words(list).filter(|name| self.has_device(segment, name)).collect();
        (!kept.is_empty()).then(|| kept.join(" "))
    }

    fn devices(&self, segment: &Segment) -> Vec<Device> {
        let kept = segment.devices.iter().filter(|device| self.has_device(segment, &device.device));
        kept.map(|device| Device {
            upper: self.kept_words(segment, &device.upper),
            ..device.clone()
        })
        .collect()
    }

    fn device_filter(&self, segment: &Segment) -> Option<String> {
        let disks = self.disks.iter().filter(|disk| disk.host == segment.host());
        let all = disks.map(|disk| &*disk.device).collect::<Vec<_>>().join(" ");
        self.kept_words(segment, &segment.files.marker.device_filter).or(Some(all))
    }

    pub fn copy_summary(
        &mut self,
        listed: &Listed,
        recording: &Recording,
        root: &Path,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut rows: Vec<Summary> = read(listed, recording)?;
        rows.retain(|row| self.has_host(&row.host) && self.has_disk(&row.host, &row.device));
        self.write_standalone(rows, listed, root)
    }

    pub fn copy_trigger(
        &mut self,
        listed: &Listed,
        recording: &Recording,
        root: &Path,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut rows: Vec<Trigger> = read(listed, recording)?;
        rows.retain(|row| self.has_host(&row.host));
        self.write_standalone(rows, listed, root)
    }

    fn write_standalone<R: Row>(
        &mut self,
        rows: Vec<R>,
        listed: &Listed,
        root: &Path,
    ) -> Result<Vec<PathBuf>, Error> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        write_standalone(root, &listed.name, &self.renamed(rows))?;
        Ok(vec![listed.name.path(R::TABLE)])
    }
}

/// One that a running recorder has deleted has no rows.
pub fn read<R: Row>(listed: &Listed, recording: &Recording) -> Result<Vec<R>, Error> {
    let (source, name) = (recording.location.source(), listed.name.file_name(R::TABLE));
    match listed.read(|folder| read_standalone(&*source, &folder.join(&name))) {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        rows => Ok(rows?),
    }
}

fn copy_activity<R: Activity>(
    segment: &Segment,
    kept: &[bool],
    copy: &mut SegmentCopy,
) -> Result<(), Error> {
    let mut rows = segment.files.activity::<R>(kept.len())?;
    rows.retain(|row| kept[row.context() as usize]);
    Ok(copy.write_activity(&rows)?)
}

/// Follows which ids are in use on a kept device.
struct Sieve<'a> {
    contexts: &'a [bool],
    ids: Vec<bool>,
    last_ns: Option<i64>,
}

impl Sieve<'_> {
    fn passes(&mut self, event: &mut Event) -> bool {
        let of_context = event.extent.map(|extent| self.contexts[extent.context as usize]);
        if event.id == 0 {
            return of_context.unwrap_or(true);
        }
        let is_kept = of_context.unwrap_or(self.ids[event.id as usize]);
        self.ids[event.id as usize] = is_kept;
        match event.action {
            Action::Remap | Action::RequestRemap if !self.ids[event.peer as usize] => {
                event.peer = 0
            }
            _ => {}
        }
        is_kept
    }

    /// A row's position is its id, so one that is cut out leaves a row that says nothing.
    fn blank_unless_kept(&mut self, event: &mut Event) {
        if !self.passes(event) {
            *event = Event::new(self.last_ns.unwrap_or(event.ts_ns), Action::Cancel, 0, 0);
        }
        self.last_ns = Some(event.ts_ns);
    }
}
