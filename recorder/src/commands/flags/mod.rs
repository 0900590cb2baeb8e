//! The command line. The comments on its fields are the help text.

mod choice;
mod collect;
mod program;
mod record;
mod rule;
mod snapshot;
mod values;

pub use self::collect::CollectFlags;
pub use self::program::{Cli, Command, StatusFormat};
pub use self::record::{DetailFlag, FamilyFlag, RecordFlags};
pub use self::snapshot::{DEFAULT_LAST, SnapshotAction, SnapshotFlags};
