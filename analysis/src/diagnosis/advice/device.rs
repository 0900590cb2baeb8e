//! Advice about a disk or volume.

use iorec_schema::rows::{Device, major_minor};

use super::{Advice, command, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::evidence::shared::DEPTH;
use crate::text::shell_word;

pub fn check_device(case: &Case) -> Vec<Advice> {
    let (device, name) = (&case.device, case.place.brief());
    let details = [
        ("volume", &device.cloud_volume),
        ("model", &device.model),
        ("firmware", &device.firmware),
        ("serial", &device.serial),
    ];
    let details: String = details
        .iter()
        .filter_map(|(what, value)| Some(format!(", {what} {}", value.as_ref()?)))
        .collect();
    let what = match &device.lower {
        Some(lower) => format!(
            "This is a volume, and the recording shows no such trouble beneath it ({lower}). \
             Check its own driver:"
        ),
        None => format!(
            "Send the vendor or provider this recording and period, naming {name}{details}. Check \
             its errors, temperature, wear and link or, for a cloud volume, its limits:"
        ),
    };
    [text(what)].into_iter().chain(inspections(device).into_iter().map(command)).collect()
}

/// An import may know a device only by its number, or by a name that its user gave.
fn inspections(device: &Device) -> Vec<String> {
    let (name, (major, minor)) = (device.device.as_str(), major_minor(device.number as u32));
    if device.size_bytes.is_none() {
        let by_number = format!("/sys/dev/block/{major}:{minor}");
        let log = format!("dmesg -T | grep -w \"$(basename \"$(readlink {by_number})\")\"");
        return vec![format!("readlink {by_number}"), log];
    }
    let node = |name: &str| shell_word(&format!("/dev/{name}"));
    let health = match (&device.mapper_name, name.strip_prefix("nvme")) {
        (Some(volume), _) => Some(format!("dmsetup table {}", shell_word(volume))),
        // A path, such as nvme0c1n1, has no node. Its controller, nvme1, has.
        (_, Some(rest)) => Some(match rest.split(['c', 'n']).collect::<Vec<_>>()[..] {
            [_, controller, _] => format!("nvme smart-log {}", node(&format!("nvme{controller}"))),
            _ => format!("nvme smart-log {}", node(name)),
        }),
        _ if name.starts_with("md") => Some(format!("mdadm --detail {}", node(name))),
        _ if name.starts_with("sd") => Some(format!("smartctl -x {}", node(name))),
        _ => None,
    };
    health.into_iter().chain([format!("dmesg -T | grep -w {}", shell_word(name))]).collect()
}

/// A sentence on the queue's settings and use. The evidence must include [`DEPTH`].
pub fn queue_state(case: &Case) -> String {
    let depth = case.figure(DEPTH, "max_depth");
    let facts = [
        case.device.scheduler.as_ref().map(|name| format!("scheduler {name}")),
        case.device.nr_requests.map(|requests| format!("nr_requests {requests}")),
        depth.map(|depth| format!("at most {depth} in the driver")),
    ];
    match Vec::from_iter(facts.into_iter().flatten()).join(", ") {
        facts if facts.is_empty() => "Nothing is known of the queue's settings.".into(),
        facts => format!("The queue had {facts}."),
    }
}

/// For a disk whose scheduler was recorded, and so has a queue by that name.
pub fn set_queue_attribute(case: &Case, attribute: &str, value: &str) -> Advice {
    let file = shell_word(&format!("/sys/block/{}/queue/{attribute}", case.scope.name()));
    command(format!("echo {value} >{file}"))
}

#[cfg(test)]
mod tests {
    use iorec_schema::rows::device_number;

    use super::*;

    #[test]
    fn each_kind_of_device_gets_a_tool_that_knows_it() {
        let first = |name: &str| {
            let device = Device { device: name.into(), size_bytes: Some(1), ..Device::default() };
            inspections(&device).remove(0)
        };
        assert_eq!(first("sdb"), "smartctl -x /dev/sdb");
        assert_eq!(first("nvme1n2"), "nvme smart-log /dev/nvme1n2");
        assert_eq!(first("nvme0c3n1"), "nvme smart-log /dev/nvme3");
        assert_eq!(first("md127"), "mdadm --detail /dev/md127");
        for name in ["vda", "xvda", "loop0", "bcache0", "rbd0"] {
            assert_eq!(first(name), format!("dmesg -T | grep -w {name}"));
        }
        let imported = inspections(&Device::unnamed(device_number(8, 16)));
        assert_eq!(imported[0], "readlink /sys/dev/block/8:16");
    }
}
