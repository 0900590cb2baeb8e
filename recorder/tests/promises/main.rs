//! The two promises, checked on the `iorec` program without root:
//! query/tests/releases/README.md explains them.

mod collector;
mod interface;
mod program;
mod uploads;
