//! What follows from a context, worked out once.

use super::disk::Disk;
use super::party::{Party, Role};
use super::request_kind::Op;
use super::sync_waiters::is_for_another;
use crate::model::owner::Owner;
use crate::model::recording::DiskName;
use crate::model::recording::names::Names;

#[derive(Clone, Copy)]
pub struct ContextFacts {
    pub disk: usize,
    pub party: u32,
    pub op: Op,
    pub thread: Option<u32>,
    /// Its I/Os are. Its requests always are.
    pub is_kept: bool,
    pub is_for_another: bool,
}

impl ContextFacts {
    /// Adds its disk and its party, if they are new.
    pub fn find(number: u32, names: &Names, is_wanted: bool, disks: &mut Vec<Disk>) -> Self {
        let context = names.context(number);
        let known = disks.iter().position(|disk| disk.name.device == context.device);
        let disk = known.unwrap_or_else(|| {
            disks.push(Disk::new(
                DiskName { host: names.host.clone(), device: context.device.clone() },
                names.device(context.row.disk as u32).cloned().unwrap_or_default(),
            ));
            disks.len() - 1
        });
        let owner = Owner::of(context);
        let party = disks[disk].parties.number(Party { role: Role::of(context, &owner), owner });
        Self {
            disk,
            party,
            op: Op::of(&context.row),
            thread: context.row.tid.map(|tid| tid as u32),
            is_kept: is_wanted && !context.is_of_recorder(),
            is_for_another: is_for_another(context),
        }
    }
}
