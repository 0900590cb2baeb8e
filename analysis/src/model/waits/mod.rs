//! Sleeps in the kernel: what kind each is, which call it is part of, and what it was waiting behind.

mod chain;
mod classify;
mod functions;
mod kind;
mod read;
mod sleep;
#[cfg(test)]
mod tests;

pub use self::chain::Sleeps;
pub use self::kind::Kind;
pub use self::sleep::{Sleep, Task};
