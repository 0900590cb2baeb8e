//! Records the scenarios in ../scenarios on real kernels, and checks ioquery's answers against
//! fio, btt, the kernel's counters and planted faults. Run it with `make test`.

/// Makes a test of `$check` for each kernel. One that is `on_the_clock` holds times to a tolerance.
macro_rules! on_kernels {
    ($check:ident: $($kernel:ident),+) => {
        on_kernels!($check, |check: fn()| check(), $($kernel),+);
    };
    (on_the_clock $check:ident: $($kernel:ident),+) => {
        on_kernels!($check, crate::scenario::measure_again_if_off, $($kernel),+);
    };
    ($check:ident, $run:expr, $($kernel:ident),+) => {
        mod $check {
            $(
                #[test]
                fn $kernel() {
                    ($run)(|| super::$check(crate::scenario::$kernel()));
                }
            )+
        }
    };
}

mod accuracy;
mod blktrace_tools;
mod calls;
mod export;
mod import;
mod import_cases;
mod lifecycle;
mod owners;
mod recorder;
mod report;
mod ring;
mod scenario;
mod service;
mod stacks;
mod throttling;
mod uploads;
