//! Advice that sets or lifts a cgroup's limits on a disk.

use iorec_schema::rows::major_minor;

use super::{Advice, command, text, whole_pages};
use crate::diagnosis::case::Case;
use crate::diagnosis::thresholds::SPLIT_FACTOR;
use crate::text::shell_word;

const ROOT: &str = "/sys/fs/cgroup";

/// The rates to allow in one direction.
pub struct Limit {
    /// `read` or `write`.
    pub op: &'static str,
    pub bytes_per_s: f64,
    pub pieces_per_s: f64,
    /// Into how many pieces the kernel splits each I/O, on average.
    pub pieces_per_io: f64,
}

impl Limit {
    /// A limit on bytes lets a large I/O through at once. One on I/Os paces its pieces, as the rest
    /// goes through the throttle again after each split:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-merge.c#L123-L125>
    /// With both, it would wait for its bytes and then for its pieces, and get half of either.
    fn setting(&self, case: &Case) -> Setting {
        // The pieces that a volume makes do not all show.
        let is_split = self.pieces_per_io >= SPLIT_FACTOR && case.device.nr_requests.is_some();
        if is_split && paces_pieces(case) {
            (self.op, "iops", Some((self.pieces_per_s.ceil() as i64).max(2)))
        } else {
            (self.op, "bps", Some(whole_pages(self.bytes_per_s)))
        }
    }
}

/// Older kernels take a bio through the throttle only once, so there a limit on I/Os would let all of
/// its pieces through. They are known by hooks that later ones have renamed.
fn paces_pieces(case: &Case) -> bool {
    let is_old = |hook| matches!(hook, "blk_throtl_bio" | "writeback_dirty_page");
    case.marker().is_none_or(|marker| !marker.probes.split(' ').any(is_old))
}

/// A limit's direction, `bps` or `iops`, and value. `None` is no limit.
type Setting = (&'static str, &'static str, Option<i64>);

/// `intro` is the start of a sentence.
pub fn limit_culprit(case: &Case, intro: &str, limits: &[Limit]) -> Vec<Advice> {
    let settings = Vec::from_iter(limits.iter().map(|limit| limit.setting(case)));
    let culprit = case.culprit.as_ref();
    let whole_cgroup = culprit.filter(|owner| owner.has_own_cgroup() && owner.process().is_none());
    // An import has no paths, and a limit holds the cgroups below it too.
    let cgroup = whole_cgroup.and_then(|owner| owner.cgroup.as_deref());
    let cgroup = cgroup.filter(|path| path.starts_with('/') && !case.victim.is_in_cgroup(path));
    let Some(cgroup) = cgroup else {
        let line = io_max_line(case, &settings);
        return vec![text(format!(
            "{intro}: run it in a cgroup of its own, with \"{line}\" in io.max."
        ))];
    };
    let mut advice = vec![text(format!("{intro}{}:", assumption(case)))];
    if !is_on_v1(case) {
        // Until its ancestors pass the controller on, a cgroup has no io.max.
        let files = ancestors(cgroup).map(|parent| file(parent, "cgroup.subtree_control"));
        advice.push(command(format!("echo +io | tee {}", Vec::from_iter(files).join(" "))));
    }
    [advice, set(case, cgroup, &settings)].concat()
}

pub fn lift_limits(case: &Case, cgroup: &str) -> Vec<Advice> {
    let none = [("read", "bps"), ("write", "bps"), ("read", "iops"), ("write", "iops")];
    let (lift, assumption) =
        (set(case, cgroup, &none.map(|(op, unit)| (op, unit, None))), assumption(case));
    // On cgroup v1, a limit holds only its own cgroup.
    if is_on_v1(case) || ancestors(cgroup).count() == 1 {
        return [vec![text(format!("This lifts it{assumption}:"))], lift].concat();
    }
    let files = ancestors(cgroup).skip(1).chain([cgroup]).map(|path| file(path, "io.max"));
    let find = vec![
        text(format!("It is on this cgroup or on a parent. This shows where{assumption}:")),
        command(format!("grep -s . {}", Vec::from_iter(files).join(" "))),
        text("If it is on this one, this lifts it:"),
    ];
    [find, lift].concat()
}

impl Case<'_> {
    /// Only there does a limit on a cgroup hold what a flusher writes for it.
    pub fn can_limit_writeback(&self) -> bool {
        !is_on_v1(self)
    }
}

fn is_on_v1(case: &Case) -> bool {
    case.marker().is_some_and(|marker| marker.cgroup_version == Some(1))
}

fn assumption(case: &Case) -> &'static str {
    if case.marker().and_then(|marker| marker.cgroup_version).is_some() {
        ""
    } else {
        " (cgroup v2)"
    }
}

fn set(case: &Case, cgroup: &str, settings: &[Setting]) -> Vec<Advice> {
    if !is_on_v1(case) {
        let (line, file) = (io_max_line(case, settings), file(cgroup, "io.max"));
        return vec![command(format!("echo '{line}' >{file}"))];
    }
    let one = |&(op, unit, value): &Setting| {
        let file = file(&format!("/blkio{cgroup}"), &format!("blkio.throttle.{op}_{unit}_device"));
        command(format!("echo '{} {}' >{file}", number(case), value.unwrap_or(0)))
    };
    settings.iter().map(one).collect()
}

fn io_max_line(case: &Case, settings: &[Setting]) -> String {
    let words = settings.iter().map(|(op, unit, value)| {
        format!(" {}{unit}={}", &op[..1], value.map_or("max".into(), |value| value.to_string()))
    });
    number(case) + &String::from_iter(words)
}

fn number(case: &Case) -> String {
    let (major, minor) = major_minor(case.device.number as u32);
    format!("{major}:{minor}")
}

/// From the root, which is the empty string, down to the parent.
fn ancestors(cgroup: &str) -> impl Iterator<Item = &str> {
    cgroup.match_indices('/').map(|(at, _)| &cgroup[..at])
}

fn file(cgroup: &str, name: &str) -> String {
    shell_word(&format!("{ROOT}{cgroup}/{name}"))
}
