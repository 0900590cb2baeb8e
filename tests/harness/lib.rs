//! Stages scenarios on real kernels and checks what they leave. docs/testing.md describes it.

pub mod blktrace_tools;
mod browser;
mod check;
mod cores;
mod exact;
mod held_off;
mod kernel;
mod programs;
mod recording;
mod retry;
mod rotation;
mod runner;
mod scenario;
mod staging;
pub mod text_traces;
mod tolerance;

pub use browser::check_in_browser;
pub use check::Check;
pub use exact::Mismatch;
pub use kernel::{
    GUESTS, HOST, HOST_AND_GUESTS, Kernel, LINUX_5_10, LINUX_6_1, LINUX_6_12, MATRIX,
};
pub use programs::{ioquery, output_of, text};
pub use recording::Recording;
pub use runner::run;
pub use scenario::{Counter, Scenario};
pub use tolerance::{
    assert_on_time, assert_time_within, assert_time_within_factor, assert_within, note,
};
