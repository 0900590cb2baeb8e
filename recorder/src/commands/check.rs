//! `iorec check`: takes the steps that `record` takes, with a filter that lets nothing through.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use iorec_schema::subject;

use super::terminal::print;
use crate::host::cgroups::IoHierarchy;
use crate::host::clock::Clock;
use crate::host::facts;
use crate::kernel::Error;
use crate::kernel::families::{Detail, Family};
use crate::kernel::fit::{BTF_PATH, Fit};
use crate::kernel::permission::require_privileges;
use crate::kernel::probes::Probes;
use crate::sampler::{Reach, Sampler};

/// Clock sources that tick too coarsely to time or order I/O (`clocksource_jiffies`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/time/jiffies.c#L33>
const COARSE_CLOCKS: [&str; 2] = ["jiffies", "refined-jiffies"];

pub fn run() -> ExitCode {
    let host = facts::describe_host();
    line("ok", "kernel", format!("Linux {}, {} CPUs", host.kernel, host.cpus));

    let privileges =
        outcome("privileges", require_privileges(), |()| "may load eBPF probes".into());
    let fit = outcome("BTF", Fit::running_kernel(&Family::ALL, Detail::Full), |_| {
        format!("{BTF_PATH} describes this kernel")
    });
    let attached = match (privileges, &fit) {
        (Some(()), Some(fit)) => outcome("probes", Probes::attach_idle(fit), |probes| {
            let build = if probes.is_older { ", in their build for older kernels" } else { "" };
            format!("{} load and attach{build}", probes.programs.attached().count())
        }),
        _ => {
            line("not tried", "probes", "mend the above first");
            None
        }
    };
    for (name, lack) in attached.iter().flat_map(|probes| probes.programs.subjects()) {
        match lack {
            None => line("ok", name, subject::meaning(name)),
            Some(lack) => {
                line(
                    "limited",
                    name,
                    format!("not recorded: {}\n  This kernel {lack}.", subject::meaning(name)),
                );
            }
        }
    }
    check_readings();
    check_cgroups();
    match host.clock_source {
        Some(clock) if COARSE_CLOCKS.contains(&clock.as_str()) => {
            line(
                "limited",
                "clock",
                format!("{clock} ticks in milliseconds; boot with a finer clocksource"),
            );
        }
        clock => line("ok", "clock", clock.as_deref().unwrap_or("unknown")),
    }

    let (verdict, code) = match attached {
        Some(_) => ("iorec can record on this host.", ExitCode::SUCCESS),
        None => ("iorec cannot record on this host as it is.", ExitCode::FAILURE),
    };
    print(&format!("\n{verdict}"));
    code
}

fn check_readings() {
    for (name, lack) in Sampler::open(Path::new("/"), Clock::start(), Reach::None).subjects() {
        let meaning = subject::meaning(name);
        match lack {
            None => line("ok", name, meaning),
            Some(lack) => line("limited", name, format!("not recorded: {meaning}\n  {lack}.")),
        }
    }
}

fn check_cgroups() {
    match IoHierarchy::find() {
        None => line(
            "limited",
            "cgroups",
            "none mounted, so --cgroup cannot be used; mount /sys/fs/cgroup",
        ),
        Some(hierarchy) if !hierarchy.charges_below_root() => line(
            "limited",
            "cgroups",
            "the io controller is off, so flusher passes show cgroup / and --cgroup cannot be used\n  \
             Set DefaultIOAccounting=yes in systemd's system.conf, or write +io to cgroup.subtree_control.",
        ),
        Some(IoHierarchy { mount, is_v2 }) => {
            line(
                "ok",
                "cgroups",
                format!("v{} I/O controller at {}", 1 + u8::from(is_v2), mount.display()),
            );
        }
    }
}

fn outcome<T>(
    topic: &str,
    result: Result<T, Error>,
    describe: impl FnOnce(&T) -> String,
) -> Option<T> {
    match &result {
        Ok(value) => line("ok", topic, describe(value)),
        Err(error) => line("FAILED", topic, error),
    }
    result.ok()
}

fn line(status: &str, topic: &str, text: impl Display) {
    let text = text.to_string().replace("\n  ", &format!("\n{:24}", ""));
    print(&format!("{status:10}{topic:14}{text}"));
}
