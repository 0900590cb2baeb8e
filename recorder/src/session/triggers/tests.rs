use super::*;
use crate::kernel::families::Detail;
use crate::store::test_options;

const SECOND: i64 = 1_000_000_000;
const COOLDOWN: i64 = 600;

fn triggers(rules: Vec<Rule>) -> Triggers {
    let [before, after, cooldown] = [60, 10, COOLDOWN as u64].map(Duration::from_secs);
    let options = Options {
        devices: Vec::new(),
        cgroup: None,
        allows_feedback: false,
        host_name: None,
        families: Family::ALL.into(),
        detail: Detail::Standard,
        vfs_min: Duration::from_millis(1),
        wait_min: Duration::from_millis(10),
        cpu_percent: None,
        buffer_bytes: None,
        rotate: Duration::from_secs(10),
        triggers: TriggerOptions { rules, before, after, cooldown },
        store: test_options("ring".as_ref()),
        upload: None,
    };
    Triggers::new(&options).unwrap()
}

/// Times are in seconds.
fn sign(kind: SignKind, subject: &str, at: i64, lost: i64) -> Sign {
    let (start_ns, lost_ns) = ((at - lost) * SECOND, lost * SECOND);
    Sign { kind, start_ns, lost_ns, subject: subject.into(), detail: String::new() }
}

fn fires(triggers: &mut Triggers, kind: SignKind, subject: &str, at: i64, lost: i64) -> bool {
    !triggers.fire(Vec::new(), vec![sign(kind, subject, at, lost)], at * SECOND).is_empty()
}

#[test]
fn a_stall_asks_for_the_time_before_its_start_and_counts_for_more_than_a_slowing() {
    let signs = [SignKind::Stall, SignKind::Departure].map(|kind| sign(kind, "sda", 100, 5));
    let requests = triggers(Vec::new()).fire(Vec::new(), signs.into(), 100 * SECOND);
    let [stall, departure] = &requests[..] else { panic!("{} requests", requests.len()) };
    assert_eq!((stall.since_ns, stall.until_ns), (35 * SECOND, 110 * SECOND));
    assert!(stall.trigger.severity_ns > departure.trigger.severity_ns);
    assert_ne!(stall.trigger.signature, departure.trigger.signature);
}

#[test]
fn a_resting_rule_wakes_for_what_is_clearly_worse_or_worse_elsewhere() {
    for kind in [SignKind::Stall, SignKind::Departure] {
        let mut triggers = triggers(Vec::new());
        for (subject, at, lost, is_wanted) in [
            ("sda", 100, 2, true),
            ("sda", 110, 7, false),
            ("sdb", 120, 2, false),
            ("sda", 130, 9, true),
            ("sdb", 140, 10, true),
            ("sdb", 139 + COOLDOWN, 1, false),
            ("sdb", 140 + COOLDOWN, 1, true),
        ] {
            assert_eq!(fires(&mut triggers, kind, subject, at, lost), is_wanted, "at {at}");
        }
    }
}

#[test]
fn two_full_disks_do_not_take_turns() {
    let mut triggers = triggers(Vec::new());
    let fired = [("sda", 0), ("sdb", 10), ("sda", 20)]
        .map(|(disk, at)| fires(&mut triggers, SignKind::Full, disk, at, 0));
    assert_eq!(fired, [true, false, false]);
}

#[test]
fn a_rule_for_one_io_sleeps_through_its_cooldown() {
    let mut triggers = triggers(Vec::new());
    let fired = [("sda", 100, 1), ("sdb", 200, 90), ("sda", 100 + COOLDOWN, 1)].map(|seen| {
        let (device, now_ns, start_ns) =
            (seen.0.into(), seen.1 * SECOND, (seen.1 - seen.2) * SECOND);
        let alarm = Alarm { kind: AlarmKind::Latency, start_ns, device, detail: String::new() };
        triggers.fire(vec![alarm], Vec::new(), now_ns).len()
    });
    assert_eq!(fired, [1, 0, 1]);
}

#[test]
fn none_turns_the_watch_off_too() {
    let mut triggers = triggers(vec![Rule::None]);
    let WatchLimits { stall_ns, on_full, on_departure } = triggers.watch_limits();
    assert_eq!((stall_ns, on_full, on_departure), (i64::MAX, false, false));
    assert!(!fires(&mut triggers, SignKind::Stall, "sda", 100, 50));
}
