//! The socket through which `iorec status` and `iorec snapshot` reach a recorder: a line of JSON
//! each way. It never makes the recorder wait.

mod client;
mod messages;
mod server;
mod socket;

pub use self::client::{Error, ask_snapshot, ask_status};
pub use self::messages::{Reply, Request};
pub use self::server::Server;
