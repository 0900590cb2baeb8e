//! Results go to standard output, in the chosen format. Everything else goes to standard error.
//! In a session, both go to its channel.

pub mod bars;
mod channel;
mod feed;
mod file;
mod messages;
pub mod progress;
mod results;
mod standing;
mod terminal;

pub use self::channel::{Channel, Event};
pub use self::feed::Feed;
pub use self::file::OutputFile;
pub use self::messages::Messages;
pub use self::results::Output;
pub use self::terminal::{UNKNOWN_WIDTH, has_colour, width, wrap};
