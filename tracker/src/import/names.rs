//! What the numbers in a capture are called in its recording.

use std::collections::BTreeMap;

use iorec_schema::rows::Device;

use super::operation::Operation;
use crate::contexts::Namer;

pub struct Names {
    /// By number. Every segment describes those that are `recorded`, and one that is missing is
    /// called by its number.
    pub devices: BTreeMap<u32, Device>,
    /// The path of the cgroup with an id.
    pub cgroup: Box<dyn Fn(u32) -> Option<String>>,
}

impl Namer for Names {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        let (name, flags) = Operation::describe(op_flags);
        (name.to_owned(), flags)
    }

    fn cgroup(&self, id: u32) -> Option<String> {
        (self.cgroup)(id)
    }

    fn device(&mut self, number: u32) -> Device {
        self.devices.get(&number).cloned().unwrap_or_else(|| Device::unnamed(number))
    }
}
