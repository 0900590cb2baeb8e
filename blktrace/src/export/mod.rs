//! Gives rows of the SQL `events` table the forms that blktrace and blkparse give events.

mod event_row;
mod line_format;
mod mask;
mod writer;

pub use self::event_row::EventRow;
pub use self::line_format::LineFormat;
pub use self::mask::ActionMask;
pub use self::writer::Writer;
