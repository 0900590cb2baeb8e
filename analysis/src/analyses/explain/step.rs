use serde::Serialize;

/// A call, a wait, an I/O or a stage of one, or other I/O that was in its way.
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
}

impl Step {
    pub fn is_of_others(&self) -> bool {
        matches!(&*self.step, "ahead" | "beside")
    }
}
