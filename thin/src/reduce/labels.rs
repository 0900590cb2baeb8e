//! Sorts contexts into those whose rows may stand for each other.

use iorec_schema::rows::Context;
use rustc_hash::FxHashMap;

/// A program's processes are told apart if it has no more than this many.
const MOST_PROCESSES: usize = 8;

/// What thinning must know of a context.
#[derive(Clone, Copy)]
pub struct Label {
    /// The same for the contexts whose rows may stand for each other.
    pub sort: u32,
    pub thread: i64,
    pub disk: i64,
}

pub fn labels(contexts: &[Context]) -> Vec<Label> {
    fn program(row: &Context) -> (Option<&str>, Option<&str>) {
        // Workers and a pool's threads differ only in their numbers.
        let name = row.comm.as_deref().map(|comm| {
            let worker = comm.split_once('/').filter(|(name, _)| *name == "kworker");
            worker.map_or(comm, |(name, _)| name).trim_end_matches(|c: char| c.is_ascii_digit())
        });
        (row.owners_cgroup(), name)
    }
    let mut processes = FxHashMap::<_, Vec<_>>::default();
    for row in contexts.iter().filter(|row| !row.by_kernel && row.pid.is_some()) {
        let pids = processes.entry(program(row)).or_default();
        if pids.len() <= MOST_PROCESSES && !pids.contains(&row.pid) {
            pids.push(row.pid);
        }
    }
    let mut sorts = FxHashMap::default();
    let labels = contexts.iter().map(|row| {
        let Context { disk, partition, op, via, content, pid, tid, .. } = row;
        let are_few = processes.get(&program(row)).is_some_and(|pids| pids.len() <= MOST_PROCESSES);
        let key = (program(row), pid.filter(|_| are_few), disk, partition, op, via, content);
        let next = sorts.len() as u32;
        Label { sort: *sorts.entry(key).or_insert(next), thread: tid.unwrap_or(0), disk: *disk }
    });
    labels.collect()
}
