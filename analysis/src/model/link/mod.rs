//! Ties file operations to what they waited for: throttles, journal commits and block I/O.

mod call;
mod ios;
mod waits;

pub use self::call::{end_ns, is_async, is_durable};
pub use self::ios::Calls;
pub use self::waits::{ExplainedCall, explain_calls};
