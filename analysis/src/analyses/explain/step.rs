use jiff::tz::TimeZone;
use serde::Serialize;

use crate::time::Moment;

/// A call, a wait, an I/O or a stage of one, other I/O that was in its way, or a fact about a wait.
#[derive(Default, Serialize)]
pub struct Step {
    pub host: String,
    pub depth: usize,
    pub step: String,
    pub device: Option<String>,
    /// On the wall clock.
    pub ts: i64,
    /// From the start of the first step.
    pub offset_ns: i64,
    pub dur_ns: Option<i64>,
    /// It had not ended when the recording did.
    pub is_open: bool,
    pub owner: Option<String>,
    pub ios: Option<i64>,
    pub bytes: Option<i64>,
    pub detail: Option<String>,
    pub vfs_id: Option<i64>,
    pub io_id: Option<i64>,
    pub wait_id: Option<i64>,
    pub waker: Option<String>,
    pub holder: Option<String>,
    pub stack: Option<String>,
    /// For a link of the chain, or a fact about its root.
    #[serde(skip)]
    pub sentence: Option<String>,
    /// Of the first step's task.
    #[serde(skip)]
    pub pid: Option<i64>,
    /// It is no part of the waterfall.
    #[serde(skip)]
    pub is_fact: bool,
}

impl Step {
    pub fn is_of_others(&self) -> bool {
        matches!(&*self.step, "ahead" | "beside")
    }

    pub fn is_in_waterfall(&self) -> bool {
        !(self.is_of_others() || self.is_at_root() || self.is_fact)
    }

    /// For the first step: what it was, whose, where and when.
    pub fn title(&self, zone: &TimeZone) -> String {
        let owner = self.owner.as_deref().unwrap_or("an unknown task");
        format!("{} by {owner} on {}, at {}", self.step, self.host, Moment::new(self.ts, zone))
    }

    pub fn is_finding(&self) -> bool {
        self.step == "finding"
    }

    /// I/O that was on the disk during the sleep at the chain's root.
    pub fn is_at_root(&self) -> bool {
        self.step == "during"
    }
}
