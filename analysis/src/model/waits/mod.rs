//! Sleeps in the kernel: what kind each is, which call it is part of, and what it was waiting behind.

mod chain;
mod read;
mod sleep;
#[cfg(test)]
mod tests;

pub use iorec_waits::Kind;

pub use self::chain::Sleeps;
pub use self::read::read;
pub use self::sleep::{Place, Sleep, Task};
