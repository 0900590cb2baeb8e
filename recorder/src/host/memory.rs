//! How much memory this process's cgroup may use.

use std::path::Path;

use super::text::read_text;

/// The lowest limit of its cgroup and those above, on cgroup v2. `None` if there is none.
pub fn limit_bytes() -> Option<u64> {
    let memberships = read_text("/proc/self/cgroup")?;
    let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |cgroup| {
        read_text(Path::new("/sys/fs/cgroup").join(cgroup).join("memory.max"))?.parse().ok()
    };
    Path::new(own).ancestors().filter_map(limit).min()
}
