//! Records the scenarios in ../scenarios on real kernels, and checks ioquery's answers against
//! fio, btt, the kernel's counters and planted faults. Run it with `make test-kernels`.

mod accuracy;
mod budget;
mod calls;
mod import;
mod lifecycle;
mod matrix;
mod metrics;
mod names;
mod owners;
mod past;
mod processes;
mod readings;
mod recorder;
mod report;
mod ring;
mod service;
mod stacks;
mod stalls;
mod throttling;
mod uploads;
mod waits;

use std::process::ExitCode;

/// How many of the tests that take turns may be in one run.
const MOST_IN_A_TURN: usize = 16;

fn main() -> ExitCode {
    // Tests start in this order. With the long ones first, no core waits for another at the end.
    let checks = [
        import::checks(),
        calls::checks(),
        stalls::checks(),
        throttling::checks(),
        waits::checks(),
        service::checks(),
        budget::checks(),
        uploads::checks(),
        ring::checks(),
        past::checks(),
        metrics::checks(),
        owners::checks(),
        names::checks(),
        processes::checks(),
        accuracy::checks(),
        lifecycle::checks(),
        matrix::checks(),
        readings::checks(),
        recorder::checks(),
        report::checks(),
        stacks::checks(),
    ];
    iorec_tests::run(checks.into_iter().flatten(), MOST_IN_A_TURN)
}
