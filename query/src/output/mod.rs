//! Results go to standard output, in the chosen format. Everything else goes to standard error.

pub mod bars;
mod file;
mod messages;
pub mod progress;
mod results;
mod standing;
mod terminal;

pub use self::file::OutputFile;
pub use self::messages::Messages;
pub use self::results::Output;
pub use self::terminal::{has_colour, width, wrap};
