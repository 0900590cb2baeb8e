//! The commits of jbd2.

use super::task::Task;
use crate::slot::records;

records! {
    /// A transaction has been committed.
    pub struct Commit {
        /// That of the file system.
        pub device: u32,
        pub start_ns: u64,
        pub task: Task,
        pub transaction: u32,
        pub padding: u32,
    }
}
