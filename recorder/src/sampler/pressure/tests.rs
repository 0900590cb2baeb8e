use iorec_schema::readings::Pressure;

use super::rounds::{Active, Rounds};
use super::search::Reach;
use crate::sampler::synthetic::Host;

const SECOND: i64 = 1_000_000_000;
const MIB: i64 = 1 << 20;

/// It has 1000 MiB.
fn host(mounts: &str) -> Host {
    let host = Host::new();
    host.write("proc/self/mounts", mounts);
    host.link("proc/self/ns/pid", "pid:[4026531836]");
    use_memory(&host, 100);
    host
}

fn v2_host() -> Host {
    host("cgroup2 /cg cgroup2 rw 0 0")
}

fn use_memory(host: &Host, mib: i64) {
    let (used, free) = (mib * 1024, (1000 - mib) * 1024);
    host.write(
        "proc/meminfo",
        format!("MemTotal: 1024000 kB\nMemFree: {free} kB\nAnonPages: {used} kB"),
    );
}

fn active(cgroup: &str, pid: Option<u32>) -> Active {
    Active { cgroup: cgroup.into(), pid, blocked_ns: 0 }
}

fn of<'a>(rows: &'a [Pressure], cgroup: &str) -> &'a Pressure {
    rows.iter().rfind(|row| row.cgroup.as_deref().unwrap_or("host") == cgroup).expect(cgroup)
}

fn paths(rows: &[Pressure]) -> Vec<&str> {
    rows.iter().filter_map(|row| row.cgroup.as_deref()).collect()
}

#[test]
fn the_host_s_row_has_what_changed_and_nothing_that_was_not_seen() {
    let host = v2_host();
    let mut rounds = Rounds::new(host.root(), Reach::None);
    let mut sample = |count: i64| {
        host.write("proc/vmstat", format!("allocstall_normal {count}\npageoutrun {}", 2 * count));
        host.write("proc/pressure/io", format!("some avg10=0.00 total={count}\nfull total=0"));
        rounds.sample(&[], count * SECOND)
    };
    assert_eq!(sample(1), []);
    let [row] = &sample(3)[..] else { panic!() };
    assert_eq!((row.ts_ns, row.dur_ns, row.memory_bytes), (SECOND, 2 * SECOND, Some(100 * MIB)));
    assert_eq!([row.limit_hits, row.io_some_ns, row.io_full_ns], [Some(6), Some(2000), Some(0)]);
    assert_eq!([row.memory_some_ns, row.swap_bytes, row.cpu_used_ns], [None; 3]);
}

#[test]
fn a_new_cgroup_has_its_limits_at_once_and_its_counters_a_round_later() {
    let host = v2_host();
    host.write("cg/shop/memory.high", "max");
    host.write("cg/shop/memory.max", 64 * MIB);
    host.write("cg/shop/cpu.max", "20000 100000");
    host.write("cg/shop/db/cpu.max", "max 100000");
    host.write("cg/idle/memory.max", MIB);
    let mut rounds = Rounds::new(host.root(), Reach::None);
    rounds.sample(&[], SECOND);
    let mut sample = |seconds, hits: i64| {
        host.write("cg/shop/memory.events.local", format!("low 9\nhigh {hits}\nmax {hits}"));
        rounds.sample(&[active("/shop/db", Some(7)), active("/gone", None)], seconds * SECOND)
    };
    let rows = sample(2, 10);
    assert_eq!(paths(&rows), ["/shop", "/shop/db"]);
    let shop = of(&rows, "/shop");
    assert_eq!([shop.memory_limit_bytes, shop.cpu_quota_ns], [Some(64 * MIB), Some(SECOND / 5)]);
    assert_eq!([shop.limit_hits, of(&rows, "/shop/db").cpu_quota_ns], [None; 2]);
    assert_eq!(of(&sample(3, 14), "/shop").limit_hits, Some(8));
    assert_eq!(of(&sample(4, 1), "/shop").limit_hits, None);
}

#[test]
fn under_version_1_a_process_leads_to_its_cgroup_of_each_controller() {
    let host = host("c /m cgroup rw,memory 0 0\nc /c cgroup rw,cpu,cpuacct 0 0");
    for (file, content) in [
        ("m/release_agent", ""),
        ("c/release_agent", ""),
        ("m/a/memory.limit_in_bytes", "9223372036854771712"),
        ("m/b/memory.limit_in_bytes", "4096"),
        ("c/b/cpu.cfs_quota_us", "50000"),
        ("c/b/cpu.cfs_period_us", "100000"),
        ("c/c/cpu.cfs_quota_us", "-1"),
        ("proc/7/cgroup", "3:blkio:/io\n2:cpu,cpuacct:/c\n1:memory:/a"),
        ("proc/8/cgroup", "3:blkio:/io\n2:cpu,cpuacct:/b\n1:memory:/b"),
    ] {
        host.write(file, content);
    }
    let mut rounds = Rounds::new(host.root(), Reach::None);
    let active = [active("/io", Some(7)), active("/io", Some(8))];
    rounds.sample(&active, SECOND);
    std::fs::remove_dir_all(host.root().join("proc/8")).unwrap();
    let rows = rounds.sample(&active, 2 * SECOND);
    assert_eq!(paths(&rows), ["/a", "/b", "/c"]);
    let figures = ["/a", "/b", "/c"].map(|path| of(&rows, path));
    assert_eq!(
        figures.map(|row| (row.pids.as_deref(), row.memory_limit_bytes, row.cpu_quota_ns)),
        [
            (Some("7"), None, None),
            (Some("8"), Some(4096), Some(SECOND / 2)),
            (Some("7"), None, None)
        ]
    );
}

#[test]
fn a_cgroup_that_grows_at_its_sibling_s_cost_is_found_with_its_earlier_size() {
    let host = v2_host();
    let mut rounds = Rounds::new(host.root(), Reach::Memory);
    let mut sample = |seconds, grower: i64| {
        for (path, mib) in
            [("", 600), ("/grower", grower), ("/victim", 500 - grower), ("/still", 100)]
        {
            host.write(&format!("cg/apps{path}/memory.current"), mib * MIB);
        }
        use_memory(&host, 100 + grower);
        rounds.sample(&[], seconds * SECOND)
    };
    sample(1, 20);
    assert_eq!(paths(&sample(2, 26)), [""; 0]);
    let mut rows = sample(3, 32);
    assert!(paths(&rows).contains(&"/apps") && !paths(&rows).contains(&"/apps/still"));
    rows.retain(|row| row.cgroup.as_deref() == Some("/apps/grower"));
    let sizes = Vec::from_iter(rows.iter().map(|row| (row.ts_ns + row.dur_ns, row.memory_bytes)));
    assert_eq!(sizes, [(SECOND, Some(20 * MIB)), (3 * SECOND, Some(32 * MIB))]);
}

#[test]
fn the_earlier_size_is_that_before_the_growth_wherever_a_reading_catches_it() {
    for caught_mib in 1..10 {
        let host = v2_host();
        let mut rounds = Rounds::new(host.root(), Reach::Memory);
        let steps = [(1, 0), (11, 0), (21, caught_mib), (22, 17)];
        let rows = steps.into_iter().flat_map(|(seconds, mib)| {
            host.write("cg/grower/memory.current", mib * MIB);
            use_memory(&host, 100 + mib);
            rounds.sample(&[], seconds * SECOND)
        });
        let rows = rows.filter(|row| row.cgroup.is_some());
        let sizes = Vec::from_iter(rows.map(|row| (row.ts_ns + row.dur_ns, row.memory_bytes)));
        assert_eq!(sizes, [(11 * SECOND, Some(0)), (22 * SECOND, Some(17 * MIB))], "{caught_mib}");
    }
}

#[test]
fn a_cgroup_that_takes_much_cpu_time_is_found() {
    let host = v2_host();
    let mut rounds = Rounds::new(host.root(), Reach::MemoryAndCpu);
    let mut sample = |seconds: i64| {
        host.write("proc/stat", format!("cpu  {} 0 0 0 0 0 0", seconds * 100));
        host.write("cg/hog/cpu.stat", format!("usage_usec {}", seconds * 900_000));
        host.write("cg/modest/cpu.stat", format!("usage_usec {}", seconds * 100_000));
        rounds.sample(&[], seconds * SECOND)
    };
    let [_, _, rows] = [1, 2, 3].map(&mut sample);
    assert_eq!(paths(&rows), ["/hog"]);
    assert_eq!(of(&rows, "/hog").cpu_used_ns, Some(900_000_000));
}

#[test]
fn of_many_active_cgroups_the_most_blocked_have_rows() {
    let host = v2_host();
    let all = Vec::from_iter((0..1000).rev().map(|number| active(&format!("/{number}"), None)));
    all.iter().for_each(|one| host.write(&format!("cg{}/memory.current", one.cgroup), 1));
    let mut rounds = Rounds::new(host.root(), Reach::Memory);
    rounds.sample(&all, SECOND);
    let rows = rounds.sample(&all, 2 * SECOND);
    assert_eq!(paths(&rows).len(), 256);
    assert!(paths(&rows).contains(&"/999") && !paths(&rows).contains(&"/0"));
}
