//! A thin pool's fullness and mode: from device-mapper at the start, and then from the log.
//!
//! <https://github.com/gregkh/linux/blob/v6.12.122/Documentation/admin-guide/device-mapper/thin-provisioning.rst>

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use iorec_schema::readings::state;
use iorec_schema::rows::{major_minor, name_from_bytes};
use zerocopy::FromZeros;

pub const FULL: &str = "out_of_data_space";

/// How long one volume may take to answer. A pool whose metadata is on a hung disk never does.
const PATIENCE: Duration = Duration::from_secs(1);
/// `DM_TABLE_STATUS`, which is `_IOWR(0xfd, 12, struct dm_ioctl)`.
const TABLE_STATUS: u32 = 0xc138_fd0c;
/// `DM_NOFLUSH_FLAG`. Without it, the pool commits its metadata first.
const NO_FLUSH: u32 = 1 << 11;

type Values = Vec<(&'static str, String)>;

/// `struct dm_ioctl`, then the first `struct dm_target_spec` and its text:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/dm-ioctl.h>
#[derive(FromZeros)]
#[repr(C)]
struct Request {
    version: [u32; 3],
    data_size: u32,
    data_start: u32,
    _counts: [u32; 2],
    flags: u32,
    _event: [u32; 2],
    device: u64,
    _names: [u8; 264],
    _extent: [u64; 3],
    target: [u8; 16],
    status: [u8; 512],
}

/// The pools among these volumes, each given by name and number. None without CAP_SYS_ADMIN.
pub fn read_all(root: &Path, volumes: Vec<(String, u32)>) -> Vec<(String, Values)> {
    // Opening it would load the driver.
    let control = (!volumes.is_empty()).then(|| File::open(root.join("dev/mapper/control")));
    let Some(Ok(control)) = control else { return Vec::new() };
    let (sender, receiver) = channel();
    // This thread has the recorder's privileges. If it is left behind, it ends with its system call.
    let asker = thread::Builder::new().name("iorec-pools".into()).spawn(move || {
        let mut answers =
            volumes.into_iter().map(|(name, number)| (name, status(&control, number)));
        let _ = answers.try_for_each(|answer| sender.send(answer));
    });
    let mut pools = Vec::new();
    loop {
        match receiver.recv_timeout(PATIENCE) {
            Ok((name, status)) => pools.extend(status.map(|status| (name, parse(&status)))),
            Err(RecvTimeoutError::Timeout) => return pools,
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let _ = asker.map(|asker| asker.join());
    pools
}

fn status(control: &File, number: u32) -> Option<String> {
    let (major, minor) = major_minor(number);
    let mut request = Request {
        version: [4, 0, 0],
        data_size: size_of::<Request>() as u32,
        data_start: std::mem::offset_of!(Request, _extent) as u32,
        flags: NO_FLUSH,
        device: rustix::fs::makedev(major, minor),
        ..Request::new_zeroed()
    };
    // SAFETY: the kernel reads and writes at most `data_size` bytes, and any bytes are a `Request`.
    let result = unsafe { libc::ioctl(control.as_raw_fd(), TABLE_STATUS as _, &raw mut request) };
    (result == 0 && name_from_bytes(&request.target) == "thin-pool")
        .then(|| name_from_bytes(&request.status))
}

/// From a status such as `0 141/4096 10/800 - rw discard_passdown queue_if_no_space - 1024`.
pub fn parse(status: &str) -> Values {
    let percent = |share: &str| {
        let (used, all) = share.split_once('/')?;
        let used = used.parse::<u64>().ok()?.checked_mul(100)?;
        Some(used.checked_div(all.parse().ok()?)?.to_string())
    };
    let values = match Vec::from_iter(status.split(' '))[..] {
        ["Fail"] => vec![(state::POOL_MODE, Some("fail".to_owned()))],
        [_, metadata, data, _, mode, ..] => vec![
            (state::METADATA_USED_PCT, percent(metadata)),
            (state::USED_PCT, percent(data)),
            (state::POOL_MODE, Some(mode.to_owned())),
        ],
        _ => Vec::new(),
    };
    values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The mode, as a status spells it, that a line of `notify_of_pool_mode_change` announces.
pub fn new_mode(line: &str) -> Option<&'static str> {
    let (_, mode) = line.strip_prefix("device-mapper: thin: ")?.split_once("switching pool to ")?;
    match mode.split(' ').next()? {
        "write" => Some("rw"),
        "out-of-data-space" => Some(FULL),
        "read-only" => Some("ro"),
        "fail" => Some("fail"),
        _ => None,
    }
}
