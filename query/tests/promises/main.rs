//! The two promises, checked on the `ioquery` program: ../releases/README.md explains them.

mod commands;
mod contents;
mod interface;
mod mixed;
mod pairing;
mod program;
