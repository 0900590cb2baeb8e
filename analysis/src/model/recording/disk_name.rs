use crate::sql::literal;

/// Names a disk within a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DiskName {
    pub host: String,
    pub device: String,
}

impl DiskName {
    /// Selects its rows in SQL.
    pub(crate) fn condition(&self) -> String {
        format!("host = {} AND device = {}", literal(&self.host), literal(&self.device))
    }
}
