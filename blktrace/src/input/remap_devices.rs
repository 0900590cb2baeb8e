//! In its text and its dumps, blkparse gives an A the device that it was remapped to. That can be a
//! partition of the traced disk, or the reverse, so the I/O's next steps tell which was traced.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::problem::Problem;
use crate::trace::{Kind, Trace};

/// How many records after a remap the next step of its I/O is looked for.
const LOOKAHEAD: usize = 64;
const MAX_DEVICES: usize = 1 << 14;

#[derive(Default)]
pub struct RemapDevices {
    ahead: VecDeque<Trace>,
    has_ended: bool,
    /// For each target, the traced device that it stands for.
    traced: FxHashMap<u32, u32>,
}

impl RemapDevices {
    /// The next record that `read` gives, with its true device.
    #[inline]
    pub fn next(
        &mut self,
        mut read: impl FnMut() -> Result<Option<Trace>, Problem>,
    ) -> Result<Option<Trace>, Problem> {
        let mut next = match self.ahead.pop_front() {
            None if !self.has_ended => read()?,
            waiting => waiting,
        };
        if let Some(remap) = &mut next
            && remap.kind == Kind::Remap
            && remap.device == remap.target
        {
            remap.device = self.traced_device(remap, &mut read)?;
        }
        Ok(next)
    }

    #[inline(never)]
    fn traced_device(
        &mut self,
        remap: &Trace,
        read: &mut dyn FnMut() -> Result<Option<Trace>, Problem>,
    ) -> Result<u32, Problem> {
        if let Some(&known) = self.traced.get(&remap.target) {
            return Ok(known);
        }
        while self.ahead.len() < LOOKAHEAD && !self.has_ended {
            let later = read()?;
            self.has_ended = later.is_none();
            self.ahead.extend(later);
        }
        let found = self.device_of_next_step(remap);
        if let Some(device) = found.filter(|_| self.traced.len() < MAX_DEVICES) {
            self.traced.insert(remap.target, device);
        }
        Ok(found.unwrap_or(remap.target))
    }

    fn device_of_next_step(&self, remap: &Trace) -> Option<u32> {
        if self.ahead.iter().any(|later| later.kind != Kind::Remap && later.device == remap.target)
        {
            return Some(remap.target);
        }
        let mut sector = remap.sector;
        for later in self.ahead.iter().filter(|later| later.tid == remap.tid) {
            match later.kind {
                _ if later.bytes != remap.bytes => {}
                Kind::Remap if later.value == sector => sector = later.sector,
                Kind::Queue if later.sector == sector || later.bytes == 0 => {
                    return Some(later.device);
                }
                _ => {}
            }
        }
        None
    }
}
