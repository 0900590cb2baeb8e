//! What to do about an incident, and the advice that several causes give.

use iorec_schema::rows::major_minor;

use super::case::Case;
use super::evidence::shared::DEPTH;
use crate::text::{for_terminal, shell_word};

/// A line of advice. Control characters in names are spelled out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    Text(String),
    /// For a shell on the recorded host. It is never run.
    Command(String),
}

pub fn text(text: impl AsRef<str>) -> Advice {
    Advice::Text(for_terminal(text.as_ref()).into_owned())
}

/// Names in it must have gone through [`shell_word`].
pub fn command(command: impl AsRef<str>) -> Advice {
    Advice::Command(for_terminal(command.as_ref()).into_owned())
}

/// Rounded down to pages of 4 KiB, and at least 16 of them.
pub fn whole_pages(bytes: f64) -> i64 {
    (bytes as i64 / 4096).max(16) * 4096
}

pub fn check_device(case: &Case) -> Vec<Advice> {
    let (device, name) = (&case.device, case.scope.name());
    let node = shell_word(&format!("/dev/{name}"));
    let log = command(format!("dmesg -T | grep -w {}", shell_word(name)));
    if let Some(lower) = &device.lower {
        return vec![
            text(format!(
                "This is a volume, and the recording shows no such trouble beneath it ({lower}). \
                 Check its own driver:"
            )),
            command(match &device.mapper_name {
                Some(name) => format!("dmsetup table {}", shell_word(name)),
                None => format!("mdadm --detail {node}"),
            }),
            log,
        ];
    }
    let details =
        [("model", &device.model), ("firmware", &device.firmware), ("serial", &device.serial)];
    let details: String = details
        .iter()
        .filter_map(|(what, value)| Some(format!(", {what} {}", value.as_ref()?)))
        .collect();
    let health = if name.starts_with("nvme") { "nvme smart-log" } else { "smartctl -x" };
    vec![
        text(format!(
            "Send the vendor or provider this recording and period, naming {name}{details}. Check \
             its errors, temperature, wear and link or, for a cloud volume, its limits:"
        )),
        command(format!("{health} {node}")),
        log,
    ]
}

pub fn set_io_max(case: &Case, cgroup: &str, limits: &str) -> Advice {
    let (major, minor) = major_minor(case.device.number as u32);
    let file = shell_word(&format!("/sys/fs/cgroup{cgroup}/io.max"));
    command(format!("echo '{major}:{minor} {limits}' >{file}"))
}

/// `intro` is the start of a sentence, and `limits` are in the form of io.max.
pub fn limit_culprit(case: &Case, intro: &str, limits: &str) -> Vec<Advice> {
    let culprit = case.culprit.as_ref();
    let whole_cgroup = culprit.filter(|owner| owner.has_own_cgroup() && owner.process().is_none());
    match whole_cgroup.and_then(|owner| owner.cgroup.as_deref()) {
        Some(cgroup) => {
            vec![text(format!("{intro} (cgroup v2):")), set_io_max(case, cgroup, limits)]
        }
        None => vec![
            text(format!("{intro}, after moving it to a cgroup of its own (cgroup v2):")),
            set_io_max(case, "/NAME", limits),
        ],
    }
}

/// A sentence on the queue's settings and use. The evidence must include [`DEPTH`].
pub fn queue_state(case: &Case) -> String {
    let scheduler = case.device.scheduler.as_deref().unwrap_or("unknown");
    let requests = case.device.nr_requests.unwrap_or(0);
    let depth = case.figure(DEPTH, "max_depth").unwrap_or(0.0);
    format!(
        "The scheduler is {scheduler}, nr_requests is {requests}, and the driver held at most \
         {depth}."
    )
}

pub fn set_queue_attribute(case: &Case, attribute: &str, value: &str) -> Advice {
    let file = shell_word(&format!("/sys/block/{}/queue/{attribute}", case.scope.name()));
    command(format!("echo {value} >{file}"))
}
