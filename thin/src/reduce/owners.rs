//! Merges a window's lighter owners: by name, then by cgroup, and then all together.

use iorec_schema::rows::Context;
use iorec_schema::thinned::IoTotal;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each as its flag in [`IoTotal`]. The first only loses the thread and the file.
const LEVELS: [i64; 4] = [0, IoTotal::BY_NAME, IoTotal::BY_CGROUP, IoTotal::OF_OTHERS];
/// So many of the owners that a window has room for keep their process, whatever the rest lose.
const EXACT_ONE_IN: usize = 8;

/// A context as one level leaves it.
#[derive(Clone, Copy)]
pub struct Form {
    pub context: i64,
    pub flag: i64,
    /// The same for all the contexts of one owner.
    owner: usize,
}

/// By context, its form at each level.
pub struct Forms(Vec<[Form; 4]>);

impl Forms {
    /// Adds the forms to the contexts, for those that are `used`.
    pub fn new(contexts: &mut Vec<Context>, used: impl Iterator<Item = i64>) -> Self {
        let unused = Form { context: 0, flag: 0, owner: 0 };
        let mut all = vec![[unused; 4]; contexts.len()];
        let (mut numbers, mut owners) = (FxHashMap::default(), FxHashMap::default());
        for number in FxHashSet::from_iter(used) {
            let mut row = Context { context: 0, ..contexts[number as usize].clone() };
            all[number as usize] = LEVELS.map(|flag| {
                forget(&mut row, flag);
                let cgroup = row.owners_cgroup().map(str::to_owned);
                let names = (row.comm.clone(), row.owner_comm.clone());
                let next = owners.len();
                let owner = *owners.entry((cgroup, names, row.pid, row.owner_pid)).or_insert(next);
                let context = *numbers.entry(row.clone()).or_insert_with(|| {
                    contexts.push(row.clone());
                    contexts.len() as i64 - 1
                });
                Form { context, flag, owner }
            });
        }
        Self(all)
    }

    /// The form of each of a window's contexts, which come with their weights.
    pub fn choose(&self, weights: &FxHashMap<i64, f64>, most: usize) -> FxHashMap<i64, Form> {
        let mut levels = FxHashMap::from_iter(weights.keys().map(|&context| (context, 0)));
        let form = |context: i64, level: usize| self.0[context as usize][level];
        for (level, &flag) in LEVELS.iter().enumerate().skip(1) {
            let mut owners = FxHashMap::<usize, f64>::default();
            for (&context, &level) in &levels {
                *owners.entry(form(context, level).owner).or_default() += weights[&context];
            }
            if owners.len() <= most {
                break;
            }
            let mut ranked = Vec::from_iter(owners);
            ranked.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
            let spared = if flag == IoTotal::OF_OTHERS { most - 1 } else { most / EXACT_ONE_IN };
            let spared = FxHashSet::from_iter(ranked[..spared].iter().map(|&(owner, _)| owner));
            for (&context, own) in &mut levels {
                if !spared.contains(&form(context, *own).owner) {
                    *own = level;
                }
            }
        }
        levels.into_iter().map(|(context, level)| (context, form(context, level))).collect()
    }
}

/// Each level goes on from the one before.
fn forget(row: &mut Context, level: i64) {
    match level {
        IoTotal::BY_NAME => (row.pid, row.owner_pid, row.parent_pid) = (None, None, None),
        IoTotal::BY_CGROUP => {
            (row.comm, row.owner_comm, row.parent_comm) = (None, None, None);
            (row.program, row.title) = (None, None);
            row.cgroup = row.owner_cgroup.take().or(row.cgroup.take());
        }
        IoTotal::OF_OTHERS => row.cgroup = None,
        _ => {
            (row.tid, row.file) = (None, None);
            // Which of the kernel's workers it was says nothing.
            if row.by_kernel && row.comm.as_ref().is_some_and(|comm| comm.starts_with("kworker/")) {
                (row.pid, row.comm) = (None, Some("kworker".into()));
            }
        }
    }
}
