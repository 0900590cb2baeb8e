//! Synthetic captures of what the guests' kernels do not do, and of where btt counts otherwise.

use std::fs;

use iorec_tests::Recording;
use iorec_tests::blktrace_tools::Btt;
use tempfile::TempDir;

use crate::records::{self, Record, WRITE, ZONE_APPEND};

struct Case {
    recording: Recording,
    _folder: TempDir,
}

impl Case {
    /// Each event is its time in microseconds and the rest of blkparse's line, from the action on.
    fn new(events: &str) -> Self {
        let line = |(index, event): (usize, &str)| {
            let (micros, rest) = event.trim().split_once(' ').unwrap();
            let micros: u64 = micros.parse().unwrap();
            format!(
                "8,0 0 {} {}.{:06} 7 {rest}\n",
                index + 1,
                1 + micros / 1_000_000,
                micros % 1_000_000
            )
        };
        Self::of_file(events.split(';').enumerate().map(line).collect::<String>().as_bytes())
    }

    /// Each event is its time in microseconds, action, operation and sector.
    fn of_version_8(events: &[(u64, char, u64, u64)]) -> Self {
        let record = |&(micros, action, op, sector): &(u64, _, _, _)| {
            Record::new(1000 * (1 + micros), action, op, sector)
        };
        Self::of_file(&records::file(8, &Vec::from_iter(events.iter().map(record))))
    }

    fn of_file(content: &[u8]) -> Self {
        let folder = TempDir::new().unwrap();
        let capture = folder.path().join("capture");
        fs::write(&capture, content).unwrap();
        Self { recording: Recording::import(&capture, &[]), _folder: folder }
    }

    /// Each I/O's operation, sector, sectors, state, and D2C and Q2C in microseconds.
    fn ios(&self) -> Vec<String> {
        self.recording.rows(
            "SELECT op, sector, bytes / 512, state, d2c_ns / 1000, q2c_ns / 1000 FROM io ORDER BY ts_ns",
        )
    }

    /// btt's N and ours.
    fn counts(&self, stage: &str) -> [i64; 2] {
        let ours =
            self.recording.count(&format!("io WHERE {}_ns IS NOT NULL", stage.to_lowercase()));
        [Btt::of(&self.recording.export()).stage(stage)[0], ours]
    }
}

#[test]
fn older_kernels_hide_the_flush_request() {
    let case = Case::new(
        "0 Q FWS [a]; 1 G FWS [a]; 2 I FWS [a]; 50 C WS 0 [0];
         100 Q FWFS 64 + 8 [a]; 101 G FWFS 64 + 8 [a]; 102 I FWFS 64 + 8 [a];
         150 D WS 64 + 8 [a]; 160 C WS 64 + 8 [0]; 200 C WS 64 [0]",
    );
    assert_eq!(case.ios(), ["flush,,0,complete,,50", "write,64,8,complete,50,100"]);
    assert_eq!(case.recording.count("io WHERE coalesce(flush_ns, device_ns) IS NOT NULL"), 0);
}

#[test]
fn a_flush_serves_only_those_that_waited_for_it() {
    let case = Case::new(
        "0 Q FWS [a]; 1 G FWS [a]; 2 D FN [k]; 10 Q FWS [a]; 11 G FWS [a]; 20 Q FWS [a]; 21 G FWS [a];
         50 C FN 0 [0]; 51 C WS 0 [0]; 60 D FN [k]; 90 C FN 0 [0]; 91 C WS 0 [0]; 92 C WS 0 [0]",
    );
    assert_eq!(
        case.ios(),
        ["flush,,0,complete,48,51", "flush,,0,complete,30,81", "flush,,0,complete,30,72"]
    );
}

#[test]
fn the_second_q_of_a_split_is_no_second_io() {
    for split in ["1 X R 0 / 16 [a];", ""] {
        let case = Case::new(&format!(
            "0 Q R 0 + 32 [a]; {split} 2 Q R 16 + 16 [a]; 3 G R 0 + 16 [a]; 4 G R 16 + 16 [a];
             5 D R 0 + 16 [a]; 6 D R 16 + 16 [a]; 20 C R 16 + 16 [0]; 30 C R 0 + 16 [0]"
        ));
        assert_eq!(case.ios(), ["read,0,32,complete,25,30"]);
        assert_eq!((case.counts("Q2C"), case.counts("Q2G")), ([0, 1], [2, 1]));
    }
}

#[test]
fn requests_that_merge_count_as_merges_only_in_btt() {
    // Older kernels give no M.
    for merge in ["6 M W 8 + 8 [a];", ""] {
        let case = Case::new(&format!(
            "0 Q W 0 + 8 [a]; 1 G W 0 + 8 [a]; 2 I W 0 + 8 [a]; 3 Q W 8 + 8 [a]; 4 G W 8 + 8 [a];
             5 I W 8 + 8 [a]; {merge} 10 D W 0 + 16 [a]; 30 C W 0 + 16 [0]"
        ));
        assert_eq!(case.ios(), ["write,0,8,complete,20,30", "write,8,8,complete,20,27"]);
        assert_eq!((case.counts("Q2M"), case.counts("I2D")), ([1, 0], [2, 2]));
    }
}

#[test]
fn btt_loses_one_of_two_ios_at_a_sector() {
    let case = Case::new(
        "0 Q R 8 + 8 [a]; 1 G R 8 + 8 [a]; 2 D R 8 + 8 [a]; 3 Q R 8 + 8 [a]; 4 G R 8 + 8 [a];
         5 D R 8 + 8 [a]; 20 C R 8 + 8 [0]; 30 C R 8 + 8 [0]",
    );
    assert_eq!(case.ios(), ["read,8,8,complete,18,20", "read,8,8,complete,25,27"]);
    assert_eq!(case.counts("Q2C"), [1, 2]);
}

#[test]
fn a_partial_completion_ends_the_ios_that_it_covers() {
    let case = Case::new(
        "0 Q R 0 + 8 [a]; 1 G R 0 + 8 [a]; 2 Q R 8 + 8 [a]; 3 M R 8 + 8 [a]; 4 D R 0 + 16 [a];
         10 C R 0 + 8 [0]; 11 R R 8 + 8 [0]; 12 I R 8 + 8 [a]; 13 D R 8 + 8 [a]; 40 C R 8 + 8 [65531]",
    );
    assert_eq!(case.ios(), ["read,0,8,complete,6,10", "read,8,8,complete,27,38"]);
    assert_eq!(case.recording.rows("SELECT error FROM io ORDER BY sector"), ["0", "5"]);
}

#[test]
fn one_discard_carries_ranges_from_anywhere() {
    let case = Case::new(
        "0 Q D 800 + 8 [a]; 1 G D 800 + 8 [a]; 2 Q D 16 + 32 [a]; 3 Q D 4000 + 8 [a];
         4 D D 800 + 48 [a]; 50 C D 800 + 48 [0]",
    );
    let expected = [
        "discard,800,8,complete,46,50",
        "discard,16,32,complete,46,48",
        "discard,4000,8,complete,46,47",
    ];
    assert_eq!(case.ios(), expected);
}

#[test]
fn a_volume_ends_a_bio_under_what_is_left_of_it() {
    let case = Case::new(
        "0 Q W 0 + 32 [a]; 1 X W 0 / 16 [a]; 2 Q W 64 + 8 [a]; 10 C W 0 + 16 [0];
         20 C W 16 + 16 [0]; 30 C W 72 [0]",
    );
    assert_eq!(case.ios(), ["write,0,32,complete,,20", "write,64,8,complete,,28"]);
}

#[test]
fn the_edges_of_a_capture_are_partial_and_in_flight() {
    let case = Case::new(
        "0 C R 8 + 8 [0]; 1 D R 16 + 8 [a]; 2 Q R 24 + 8 [a]; 3 G R 24 + 8 [a]; 4 D R 24 + 8 [a];
         9 C R 16 + 8 [0]",
    );
    assert_eq!(case.ios(), ["read,8,8,partial,,", "read,16,8,partial,8,", "read,24,8,in_flight,,"]);
    assert_eq!(case.recording.count("loss"), 0);
}

#[test]
fn a_bio_that_was_refused_without_an_event_is_not_stuck() {
    let case = Case::new(
        "0 Q RA 8 + 8 [a]; 100 Q R 64 + 8 [a]; 101 G R 64 + 8 [a]; 102 D R 64 + 8 [a]; 110 C R 64 + 8 [0]",
    );
    assert_eq!(case.ios(), ["read,8,8,partial,,", "read,64,8,complete,8,10"]);
}

#[test]
fn after_dropped_events_nothing_is_called_stuck() {
    let case = Case::new(
        "0 Q R 8 + 8 [a]; 1 G R 8 + 8 [a]; 2 D R 8 + 8 [a];
         900000 D R 16 + 8 [a]; 900010 C R 16 + 8 [0]",
    );
    assert_eq!(case.ios(), ["read,8,8,partial,,", "read,16,8,partial,10,"]);
    assert_eq!(case.recording.rows("SELECT source, events FROM loss"), ["capture_gap,1"]);
}

#[test]
fn filtered_captures_give_what_they_can() {
    let requests = Case::new("0 D W 8 + 8 [a]; 5 D W 8 + 8 [k]; 20 C W 8 + 8 [0]");
    assert_eq!(requests.ios(), ["write,8,8,partial,15,"]);
    assert_eq!(requests.counts("D2C"), [0, 1]);
    let ends = Case::new("0 Q W 8 + 8 [a]; 1 Q W 16 + 8 [a]; 20 C W 8 + 16 [0]");
    assert_eq!(ends.ios(), ["write,8,8,complete,,20", "write,16,8,complete,,19"]);
    assert_eq!(Case::new("0 Q W 8 + 8 [a]").ios(), ["write,8,8,partial,,"]);
}

#[test]
fn a_command_that_shows_no_end_does_not_take_another_s() {
    let case = Case::new(
        "0 G N [k]; 1 I N 0 (00 ..) [k]; 2 D N 0 (00 ..) [k];
         10 D R 36 (12 00 00 00 24 ..) [a]; 30 C R (12 00 00 00 24 ..) [2]",
    );
    let requests = "SELECT op, bytes, state, d2c_ns, depth, error FROM requests ORDER BY ts_ns";
    let expected = ["passthrough,0,partial,,,", "passthrough,36,complete,20000,1,5"];
    assert_eq!(case.recording.rows(requests), expected);
}

const APPEND: u64 = WRITE | ZONE_APPEND;

#[test]
#[rustfmt::skip]
fn a_zone_append_ends_once_wherever_the_device_puts_it() {
    let case = Case::of_version_8(&[
        (0, 'Q', APPEND, 4096), (1, 'G', APPEND, 4096), (2, 'D', APPEND, 4096),
        (10, 'Q', APPEND, 8192), (11, 'G', APPEND, 8192), (12, 'D', APPEND, 8192),
        // One of another zone, from before the capture.
        (15, 'C', APPEND, 16400), (16, 'z', APPEND, 16400),
        (20, 'C', APPEND, 8192), (21, 'z', APPEND, 8192),
        (50, 'C', APPEND, 4160), (51, 'z', APPEND, 4160),
    ]);
    let expected = [
        "zone_append,4096,8,complete,48,50",
        "zone_append,8192,8,complete,8,10",
        "zone_append,16400,8,partial,,",
    ];
    assert_eq!(case.ios(), expected);
    assert_eq!(case.recording.count("loss"), 0);

    let volume = Case::of_version_8(&[(0, 'Q', APPEND, 4096), (30, 'c', APPEND, 4160)]);
    assert_eq!(volume.ios(), ["zone_append,4096,8,complete,,30"]);
}

#[test]
#[rustfmt::skip]
fn a_zone_append_that_the_kernel_turns_into_a_write_is_one_io() {
    let case = Case::of_version_8(&[
        (0, 'Q', APPEND, 4096), (1, 'G', WRITE, 4096), (2, 'D', WRITE, 4096),
        (3, 'Q', APPEND, 4096), (4, 'Q', APPEND, 4096),
        (20, 'C', WRITE, 4096), (21, 'z', WRITE, 4096),
        (22, 'G', WRITE, 4104), (23, 'D', WRITE, 4104), (40, 'C', WRITE, 4104), (41, 'z', WRITE, 4104),
        (42, 'G', WRITE, 4112), (43, 'D', WRITE, 4112), (70, 'C', WRITE, 4112), (71, 'z', WRITE, 4112),
    ]);
    let expected = [
        "zone_append,4096,8,complete,18,20",
        "zone_append,4096,8,complete,17,37",
        "zone_append,4096,8,complete,27,66",
    ];
    assert_eq!(case.ios(), expected);
    assert_eq!(case.recording.count("loss"), 0);
}
