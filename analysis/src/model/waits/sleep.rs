//! A sleep, with the names that its row refers to.

use std::sync::Arc;

use iorec_schema::thinned::Sample;
use iorec_schema::waits::Wait;
use iorec_waits::Kind;

use crate::model::owner::Owner;
use crate::model::recording::names::NamedContext;

pub struct Sleep {
    pub row: Wait,
    /// In the thinned past, what it stands for. The row's `sampled_ns` is then all of that time.
    pub sample: Option<Box<Sample>>,
    /// On the wall clock. For one that has not ended, `until_ns` is the end of its segment.
    pub since_ns: i64,
    pub until_ns: i64,
    pub task: Arc<Task>,
    pub waker: Option<Arc<Task>>,
    /// `None` if it has no stack.
    pub place: Option<Arc<Place>>,
    /// The file operation that it is part of, if that has a row.
    pub call: Option<Arc<Call>>,
}

impl Sleep {
    pub fn kind(&self) -> Kind {
        self.place.as_ref().map_or(Kind::Unknown, |place| place.kind)
    }

    pub fn site(&self) -> Option<&str> {
        self.place.as_ref()?.site.as_deref()
    }

    pub fn period(&self) -> (i64, i64) {
        (self.since_ns, self.until_ns)
    }

    pub fn is_short(&self) -> bool {
        self.row.has(Wait::SHORT)
    }
}

#[derive(PartialEq, Eq)]
pub struct Task {
    pub owner: Owner,
    pub tid: i64,
    pub is_kernel_thread: bool,
}

impl Task {
    pub fn of(context: &NamedContext) -> Self {
        let row = &context.row;
        Self {
            owner: Owner { cgroup: row.cgroup.clone(), comm: row.comm.clone(), pid: row.pid },
            tid: row.tid.unwrap_or_default(),
            is_kernel_thread: row.by_kernel,
        }
    }
}

/// Where in the kernel a task slept. Stacks run from the innermost function out, with ` < ` between.
pub struct Place {
    pub kind: Kind,
    pub site: Option<String>,
    pub stack: String,
    pub waker_stack: Option<String>,
}

pub struct Call {
    /// As in `vfs`.
    pub id: i64,
    pub task: Arc<Task>,
    /// On the steady clock.
    pub ts_ns: i64,
    pub op: String,
    pub file: Option<String>,
    /// What it read or wrote.
    pub bytes: i64,
    /// The disk, or the number of a file system that has none.
    pub device: Option<String>,
    /// The partition, or else the same.
    pub volume: Option<String>,
    pub has_disk: bool,
    pub waits_for_everyone: bool,
}
