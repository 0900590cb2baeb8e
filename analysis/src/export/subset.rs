//! Copies segments with only some devices' rows and, for a bundle, with other names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iorec_schema::activity::{self, Activity, CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::operation;
use iorec_schema::readings::{DeviceState, LogLine, Pressure, cgroups_in};
use iorec_schema::rows::{Context, Device, NamedCgroup, Summary, Trigger, words};
use iorec_schema::table::Row;
use iorec_schema::waits::{CpuWait, Stack, Wait, WaitTotal};
use iorec_segment::{SegmentCopy, read_standalone, write_standalone};

use super::event_filter::EventFilter;
use super::users::Users;
use crate::engine::tables::TableDoc;
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::recording::listing::Listed;
use crate::model::recording::names::Names;
use crate::model::recording::stack::Stacks;
use crate::model::recording::{DiskName, Recording, Segment};
use crate::model::selection::Places;
use crate::pseudonyms::Pseudonyms;
use crate::sql::literal;

#[derive(Default)]
pub struct Subset {
    /// Empty for all, as are the disks.
    hosts: Vec<String>,
    pub disks: BTreeSet<DiskName>,
    /// By host: the disks with their partitions, and who used them. Empty if the disks are.
    chosen: BTreeMap<String, (BTreeSet<String>, Users)>,
    pub pseudonyms: Option<Pseudonyms>,
}

impl Subset {
    /// A device brings the volumes on it and every disk beneath those, as their figures depend on it.
    pub fn new(places: &Places, recording: &Recording) -> Result<Self, Error> {
        let filter = Filter::new(&places.clone().into(), recording, Level::Above)?;
        let stacks = Stacks::of(recording);
        let disks: BTreeSet<_> =
            filter.stacks().iter().flat_map(|disk| stacks.beneath(disk)).collect();
        let mut chosen = BTreeMap::new();
        for host in BTreeSet::from_iter(disks.iter().map(|disk| &disk.host)) {
            let own = disks.iter().filter(|disk| disk.host == *host);
            let mut names = BTreeSet::from_iter(own.map(|disk| disk.device.clone()));
            let is_part =
                |it: &&Device| it.parent.as_ref().is_some_and(|disk| names.contains(disk));
            let parts = Vec::from_iter(stacks.on(host).iter().filter(is_part));
            names.extend(parts.into_iter().map(|part| part.device.clone()));
            let segments = recording.units.iter().map(|unit| &*unit.segment);
            let segments = Vec::from_iter(segments.filter(|segment| segment.host() == host));
            let users = Users::find(&segments, |device| names.contains(device))?;
            chosen.insert(host.clone(), (names, users));
        }
        Ok(Self { hosts: places.hosts.clone(), disks, chosen, pseudonyms: None })
    }

    pub fn has_host(&self, host: &str) -> bool {
        (self.hosts.is_empty() || self.hosts.iter().any(|chosen| chosen == host))
            && (self.disks.is_empty() || self.disks.iter().any(|disk| disk.host == host))
    }

    fn has_disk(&self, host: &str, device: &str) -> bool {
        self.disks.is_empty()
            || self.disks.contains(&DiskName { host: host.into(), device: device.into() })
    }

    /// For one host's rows of a table.
    pub fn condition(&self, host: &str, table: &TableDoc) -> String {
        let Some((names, users)) = self.chosen.get(host) else { return "true".into() };
        let names = Vec::from_iter(names.iter().map(|name| literal(name))).join(", ");
        let by_device = table.has_column("device").then(|| format!("device IN ({names})"));
        users.condition(table.name).or(by_device).unwrap_or_else(|| "true".into())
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
        let mut filter = EventFilter::new(&kept);
        let mut open = files.open_events(kept.len())?;
        open.retain_mut(|open| filter.passes(&mut open.event));
        copy.write_open(&open)?;
        let (mut reader, mut events) = (files.events(kept.len())?, Vec::new());
        while let Some(reader) = &mut reader
            && reader.read_group(&mut events)?
        {
            events.iter_mut().for_each(|event| filter.erase_unless_kept(event));
            copy.write_events(&events)?;
        }
        COPY_ACTIVITY.iter().try_for_each(|copy_table| copy_table(segment, &kept, &mut copy))?;
        let users = self.chosen.get(&names.host).map(|(_, users)| users);
        let (source, mut named) = ((segment, &names, users), kept);
        copy_waits::<Wait>(source, |row| row.waker, &mut named, &mut copy)?;
        copy_waits::<CpuWait>(source, |row| row.rival, &mut named, &mut copy)?;
        copy_waits::<WaitTotal>(source, |_| None, &mut named, &mut copy)?;

        // Rows refer to contexts by position.
        let contexts = names.contexts.iter().zip(&named).map(|(context, &is_kept)| match is_kept {
            true => context.row.clone(),
            false => Context {
                context: context.row.context,
                op: operation::NONE.into(),
                ..Context::default()
            },
        });
        let contexts = Vec::from_iter(contexts);
        let devices = self.devices(segment);
        copy.write_rows(&self.renamed(devices))?;
        copy.write_rows(&self.renamed(segment.losses.clone()))?;
        copy.write_rows(&files.rows::<Stack>()?)?;
        self.copy_readings_and_names(segment, &contexts, &mut copy)?;
        copy.write_rows(&self.renamed(contexts))?;
        let mut marker = files.marker.clone();
        if !self.disks.is_empty() {
            marker.device_filter = self.device_filter(segment);
        }
        Ok(copy.finish(self.renamed(vec![marker]).remove(0))?)
    }

    /// The names are those of the cgroups that are left.
    fn copy_readings_and_names(
        &mut self,
        segment: &Segment,
        contexts: &[Context],
        copy: &mut SegmentCopy,
    ) -> Result<(), Error> {
        let mut pressure = segment.files.rows::<Pressure>()?;
        let mut states = segment.files.rows::<DeviceState>()?;
        let mut log = segment.files.rows::<LogLine>()?;
        if let Some((names, users)) = self.chosen.get(segment.host()) {
            pressure.retain(|row| users.has_pressure(row));
            states.retain(|row| names.contains(&row.device));
            log.retain(|row| row.device.as_ref().is_some_and(|device| names.contains(device)));
        }
        let mut cgroups = segment.files.rows::<NamedCgroup>()?;
        let left = cgroups_in(contexts, &pressure, &states);
        cgroups.retain(|row| left.contains(&*row.cgroup));
        copy.write_rows(&self.renamed(cgroups))?;
        copy.write_rows(&self.renamed(pressure))?;
        copy.write_rows(&self.renamed(states))?;
        Ok(copy.write_rows(&self.renamed(log))?)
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

/// Those of the `users`, or all. Marks the contexts that they refer to in `named`: whoever held a
/// task up is named, although their own waits are not kept.
fn copy_waits<R: Activity>(
    (segment, names, users): (&Segment, &Names, Option<&Users>),
    other: fn(&R) -> Option<i64>,
    named: &mut [bool],
    copy: &mut SegmentCopy,
) -> Result<(), Error> {
    let mut rows = segment.files.activity::<R>(named.len())?;
    let context = |row: &R| &names.context(row.context() as u32).row;
    rows.retain(|row| users.is_none_or(|users| users.has_waiter(context(row))));
    for context in rows.iter().flat_map(|row| other(row).into_iter().chain([row.context()])) {
        if let Some(is_named) = named.get_mut(context as usize) {
            *is_named = true;
        }
    }
    Ok(copy.write_activity(&rows)?)
}

// A table that is not copied would read as empty, as if nothing had happened.
const _: () = assert!(iorec_schema::catalog::TABLES.len() == 13, "copy the new table in this file");

type CopyTable = fn(&Segment, &[bool], &mut SegmentCopy) -> Result<(), Error>;

/// Its length makes a new table fail to compile until it is copied too. Three are about waits.
const COPY_ACTIVITY: [CopyTable; activity::TABLES.len() - 3] = [
    copy_activity::<FileCall>,
    copy_activity::<CallCount>,
    copy_activity::<Throttle>,
    copy_activity::<Pass>,
    copy_activity::<Commit>,
];

fn copy_activity<R: Activity>(
    segment: &Segment,
    kept: &[bool],
    copy: &mut SegmentCopy,
) -> Result<(), Error> {
    let mut rows = segment.files.activity::<R>(kept.len())?;
    rows.retain(|row| kept[row.context() as usize]);
    Ok(copy.write_activity(&rows)?)
}
