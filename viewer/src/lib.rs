//! The server behind `ioquery view`.
