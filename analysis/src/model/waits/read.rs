//! Reads one segment's sleeps.

use std::sync::Arc;

use iorec_schema::activity::FileCall;
use iorec_schema::rows::major_minor;
use iorec_schema::waits::{Stack, Wait};
use iorec_segment::ReadError;
use iorec_waits::{Clues, classify};
use rustc_hash::FxHashMap;

use super::sleep::{Call, Place, Sleep, Task};
use crate::model::link::{end_ns, is_async};
use crate::model::recording::Segment;
use crate::model::recording::names::Names;
use crate::model::sampled::Sampled;

/// The sleeps, and the calls that were under way at the segment's end.
pub fn read(
    segment: &Segment,
    names: &Names,
    wants_open: bool,
) -> Result<(Vec<Sleep>, Vec<Arc<Call>>), ReadError> {
    let mut rows = segment.sampled::<Wait>(names.contexts.len())?;
    rows.retain(|row| wants_open || row.open_ns.is_none());
    if rows.is_empty() {
        return Ok(Default::default());
    }
    let stacks = segment.files.rows::<Stack>()?;
    let mut tasks = Tasks { names, known: FxHashMap::default() };
    let mut calls = Calls::read(segment, names)?;
    let mut places = FxHashMap::default();
    let sleep = |Sampled { mut row, sample }: Sampled<Wait>| {
        row.sampled_ns = sample.as_ref().map(|sample| sample.total_ns).or(row.sampled_ns);
        let (task, waker) = (tasks.get(row.context)?, row.waker.and_then(|waker| tasks.get(waker)));
        let is_woken_by_process = waker.as_ref().is_some_and(|waker| !waker.is_kernel_thread);
        let key =
            (row.stack, row.waker_stack, row.flags, row.open_ns.is_some(), is_woken_by_process);
        let place = places.entry(key).or_insert_with(|| {
            Some(Arc::new(place(Clues::of(&row, &stacks, is_woken_by_process)?)))
        });
        let since_ns = row.ts_ns.saturating_add(names.wall_drift_ns);
        Some(Sleep {
            since_ns,
            until_ns: since_ns.saturating_add(row.length_ns()),
            call: calls.around(&row, &task),
            place: place.clone(),
            task,
            waker,
            row,
            sample,
        })
    };
    let sleeps = rows.into_iter().filter_map(sleep).collect();
    let open = calls.by_thread.values().flatten().filter(|call| call.open_ns.is_some());
    let open = open.filter_map(|call| Some(Arc::new(named(call, tasks.get(call.context)?, names))));
    Ok((sleeps, open.collect()))
}

fn place(clues: Clues) -> Place {
    let (kind, site) = classify(clues);
    let spell = |stack: &str| stack.replace(' ', " < ");
    Place {
        kind,
        site: site.map(str::to_owned),
        stack: spell(clues.stack),
        waker_stack: Some(spell(clues.waker_stack)).filter(|stack| !stack.is_empty()),
    }
}

struct Tasks<'a> {
    names: &'a Names,
    known: FxHashMap<i64, Arc<Task>>,
}

impl Tasks<'_> {
    /// `None` for one that an export has cut out.
    fn get(&mut self, context: i64) -> Option<Arc<Task>> {
        let found =
            self.names.contexts.get(context as usize).filter(|one| one.row.tid.is_some())?;
        Some(Arc::clone(self.known.entry(context).or_insert_with(|| Arc::new(Task::of(found)))))
    }
}

struct Calls<'a> {
    names: &'a Names,
    /// The synchronous ones, in order. One that outlasts the segment has a row in it too.
    by_thread: FxHashMap<i64, Vec<FileCall>>,
    named: FxHashMap<i64, Arc<Call>>,
}

impl<'a> Calls<'a> {
    fn read(segment: &Segment, names: &'a Names) -> Result<Self, ReadError> {
        let mut by_thread = FxHashMap::<_, Vec<FileCall>>::default();
        for call in segment.files.activity::<FileCall>(names.contexts.len())? {
            let context = names.context(call.context as u32);
            if let Some(tid) = context.row.tid.filter(|_| !is_async(context)) {
                by_thread.entry(tid).or_default().push(call);
            }
        }
        by_thread.values_mut().for_each(|calls| calls.sort_by_key(|call| call.ts_ns));
        Ok(Self { names, by_thread, named: FxHashMap::default() })
    }

    fn around(&mut self, wait: &Wait, task: &Arc<Task>) -> Option<Arc<Call>> {
        let calls = self.by_thread.get(&task.tid)?;
        let call = calls[..calls.partition_point(|call| call.ts_ns <= wait.ts_ns)].last()?;
        (end_ns(call) > wait.ts_ns).then(|| {
            let name = || Arc::new(named(call, Arc::clone(task), self.names));
            Arc::clone(self.named.entry(call.id).or_insert_with(name))
        })
    }
}

fn named(call: &FileCall, task: Arc<Task>, names: &Names) -> Call {
    let context = names.context(call.context as u32);
    let (row, has_device) = (&context.row, context.row.disk != 0);
    let moves_bytes = matches!(row.op.as_str(), "read" | "write" | "copy");
    Call {
        id: names.id_base + call.id,
        task,
        ts_ns: call.ts_ns,
        op: row.op.clone(),
        file: row.file.clone(),
        bytes: call.result.filter(|_| moves_bytes).unwrap_or(0).max(0),
        device: has_device.then(|| context.device.clone()),
        volume: has_device.then(|| context.volume().to_owned()),
        waits_for_everyone: context.waits_for_everyone(),
        has_disk: major_minor(row.disk as u32).0 != 0,
    }
}
