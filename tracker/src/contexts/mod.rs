//! Gives each combination of device, operation, submitter and owner a number, so that it is
//! written once.

mod key;
mod namer;
mod process;
mod synthetic;
mod table;
mod used;

pub use key::{ContextKey, Label, Owner, OwnerSource};
pub use namer::{NamedStack, Namer};
pub use process::{Process, ProcessKey, SeenProcesses};
pub use synthetic::SyntheticReads;
pub use table::{Contexts, describe_operation};
pub use used::Used;
