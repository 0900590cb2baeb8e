//! Names for the synthetic records of benchmarks and tests.

use iorec_schema::operation;
use iorec_schema::rows::Device;

use super::namer::Namer;

/// To it, every operation is a read.
pub struct SyntheticReads;

impl Namer for SyntheticReads {
    fn operation(&self, _op_flags: u32) -> (String, i64) {
        (operation::READ.to_owned(), 0)
    }

    fn cgroup(&self, id: u32) -> Option<String> {
        Some(format!("/synthetic-{id}"))
    }

    fn device(&mut self, number: u32) -> Device {
        Device { recorded: true, nr_requests: Some(1024), ..Device::unnamed(number) }
    }
}
