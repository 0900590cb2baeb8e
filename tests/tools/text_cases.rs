//! Synthetic text of what the guests cannot print: the formats of older kernels and tools, written
//! from their source, Android's wrappings, and losses that would pair the wrong events.

use std::fs;
use std::process::Command;

use iorec_tests::{Recording, ioquery, output_of, text};
use tempfile::TempDir;

struct Case {
    recording: Recording,
    warnings: String,
    _folder: TempDir,
}

impl Case {
    fn new(content: impl AsRef<[u8]>) -> Self {
        Self::with(content, &[])
    }

    fn with(content: impl AsRef<[u8]>, options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let (trace, out) = (folder.path().join("trace"), folder.path().join("rec"));
        fs::write(&trace, content).unwrap();
        let output = ioquery()
            .arg("import")
            .arg(trace)
            .arg("--out")
            .arg(&out)
            .args(options)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        Self { recording: Recording(out), warnings: text(&output.stderr), _folder: folder }
    }

    /// Each I/O's task, operation, sector, bytes, state, and D2C and Q2C in microseconds. Every line
    /// must have been understood.
    #[track_caller]
    fn ios(&self) -> Vec<String> {
        assert!(!self.warnings.contains("not understood"), "{}", self.warnings);
        self.recording.rows(
            "SELECT comm, op, sector, bytes, state, d2c_ns / 1000, q2c_ns / 1000 FROM io ORDER BY ts_ns, io_id",
        )
    }

    fn lost(&self) -> i64 {
        self.recording.numbers::<1>("SELECT coalesce(sum(events), 0) FROM loss")[0]
    }
}

#[test]
fn linux_3_has_no_sizes_in_bytes_and_prints_commands() {
    let case = Case::new(
        "# tracer: nop
         <...>-812   [001]  90.000100: block_bio_remap: 8,0 WS 2112 + 8 <- (8,1) 64
         <...>-812   [001]  90.000101: block_bio_queue: 8,0 WS 2112 + 8 [a]b] c]
         <...>-812   [001]  90.000102: block_getrq: 8,0 WS 2112 + 8 [a]b] c]
         <...>-812   [001]  90.000103: block_rq_insert: 8,0 WS 0 () 2112 + 8 [a]b] c]
         <...>-812   [001]  90.000104: block_unplug_io: [a]b] c] 1
         <...>-812   [001]  90.000111: block_rq_issue: 8,0 WS 0 () 2112 + 8 [a]b] c]
        smartd-90    [000]  90.000200: block_getrq: 0,0 R 0 + 0 [smartd]
        smartd-90    [000]  90.000210: block_rq_issue: 8,0 R 36 (12 00 00 00 24 00) 0 + 0 [smartd]
        <idle>-0     [000]  90.000290: block_rq_complete: 8,0 R (12 00 00 00 24 00) 0 + 0 [0]
        <idle>-0     [000]  90.000611: block_rq_complete: 8,0 WS () 2112 + 8 [0]
        <idle>-0     [000]  90.000612: block_bio_complete: 8,0 WS 2112 + 8 [0]
            dd-813   [001]  90.001000: block_bio_queue: 8,0 RM 8 + 8 [dd]
            dd-813   [001]  90.001001: block_getrq: 8,0 RM 8 + 8 [dd]
            dd-813   [001]  90.001010: block_rq_issue: 8,0 RM () 8 + 8 [dd]
        <idle>-0     [000]  90.001200: block_rq_error: 8,0 RM () 8 + 8 [-5]
        <idle>-0     [000]  90.001210: block_rq_complete: 8,0 RM () 8 + 8 [-5]\n",
    );
    assert_eq!(
        case.ios(),
        ["a]b] c,write,2112,4096,complete,500,510", "dd,read,8,4096,complete,200,210"]
    );
    let rows = |sql| case.recording.rows(sql);
    assert_eq!(
        rows("SELECT \"partition\", tid, error FROM io ORDER BY ts_ns"),
        ["\"8,1\",812,0", ",813,5"]
    );
    assert_eq!(rows("SELECT bytes, d2c_ns FROM requests WHERE op = 'passthrough'"), ["36,80000"]);
}

#[test]
fn requests_merge_and_are_requeued_under_either_name_of_their_fields() {
    let printed = |time, event: &str, extent: &str| match event {
        "bio_queue" | "getrq" => format!("8,0 R {extent} [a]"),
        "rq_complete" | "rq_requeue" => format!("8,0 R () {extent} be,0,4 [0]"),
        _ => format!("8,0 R {time} () {extent} be,0,4 [a]"),
    };
    let named = |_, _: &str, extent: &str| {
        let (sector, sectors) = extent.split_once(" + ").unwrap();
        format!(
            "[FAILED TO PARSE] dev=8388608 sector={sector} nr_sector={sectors} error=0 rwbs=R comm=a cmd="
        )
    };
    let events = "bio_queue 0 + 8,getrq 0 + 8,bio_queue 8 + 8,getrq 8 + 8,rq_merge 8 + 8,rq_issue 0 + 16,\
                  rq_requeue 0 + 16,rq_issue 0 + 16,rq_complete 0 + 16";
    for fields in [printed as fn(i32, &str, &str) -> String, named] {
        let line = |(time, event): (i32, &str)| {
            let (event, extent) = event.split_once(' ').unwrap();
            format!(
                "a-7 [000] 5.00000{time}: (+1) block_{event}: {}\n",
                fields(time, event, extent)
            )
        };
        let case = Case::new((0..).zip(events.split(',')).map(line).collect::<String>());
        assert_eq!(case.ios(), ["a,read,0,4096,complete,1,8", "a,read,8,4096,complete,1,6"]);
        assert_eq!(case.recording.rows("SELECT ios, requeues FROM requests"), ["2,1"]);
    }
}

#[test]
fn the_tracer_blk_and_perfs_other_fields_are_read() {
    let blk = "# tracer: blk
        a-7 [000] d... 5.000010: 8,0 Q R 64 + 8 [a]
        a-7 [000] d... 5.000020: 8,0 D R 64 + 8 [a]
        <idle>-0 [000] d.h. 5.000050: 8,0 C R 64 + 8 [0]\n";
    assert_eq!(Case::new(blk).ios(), ["a,read,64,4096,complete,30,40"]);
    let perf = "worker 3 [001] K 5.000010: 1 block:block_rq_issue: 8,0 R 4096 () 64 + 8 [worker 3] ffffffff81 f ([kernel.kallsyms])
        swapper [001] K 5.000050: 1 block:block_rq_complete: 8,0 R () 64 + 8 [0] ffffffff81 g ([kernel.kallsyms])\n";
    let case = Case::new(perf);
    assert_eq!(case.ios(), ["worker 3,read,64,4096,complete,40,"]);
    assert_eq!(case.recording.count("io WHERE coalesce(tid, pid) IS NOT NULL"), 0);
}

const ATRACE: &str = "# tracer: nop
# entries-in-buffer/entries-written: 4/4   #P:8
 atrace-9001 ( 9001) [002] ...1 700.000000: tracing_mark_write: trace_event_clock_sync: realtime_ts=1700000000000
 Jit thread pool-4410 ( 4400) [002] d..2 700.250000: block_rq_issue: 179,0 RA 16384 () 4096 + 32 [Jit thread pool]
 <...>-77 (-----) [000] ...1 700.250100: tracing_mark_write: B|77|block_rq_complete: 1.5: x
 <idle>-0 (-----) [000] d.h3 700.250400: block_rq_complete: 179,0 RA () 4096 + 32 [0]
";

#[test]
fn atrace_is_read_plain_packed_and_in_its_page_with_its_wall_clock() {
    let script = "import sys, zlib; print(zlib.compress(sys.argv[1].encode()).hex())";
    let hex = output_of(Command::new("python3").args(["-c", script, ATRACE]));
    let byte = |pair: &[u8]| u8::from_str_radix(&text(pair), 16).unwrap();
    let packed = Vec::from_iter(hex.trim().as_bytes().chunks(2).map(byte));
    let (lead, viewer) = ("capturing trace... done\nTRACE:\n", "var a = 1;\n".repeat(120_000));
    let other_events = " a-1 (    1) [000] d..2 699.000000: sched_waking: comm=b\n".repeat(20_000);
    for content in [
        format!("{lead}{ATRACE}").replace('\n', "\r\n").into_bytes(),
        [lead.as_bytes(), &packed].concat(),
        format!("{other_events}{ATRACE}").into_bytes(),
        format!("<!DOCTYPE html>\n<script>{viewer}</script><script class=\"trace-data\">\n{ATRACE}</script>\n</html>").into_bytes(),
    ] {
        let case = Case::new(content);
        assert_eq!(case.ios(), ["Jit thread pool,read,4096,16384,complete,400,"]);
        assert_eq!(case.recording.rows("SELECT ts_ns, pid, tid FROM io"), ["1700000000250000000,4400,4410"]);
    }
}

/// One sector is read again and again. The end of the second read and the start of the third are lost.
#[test]
fn a_loss_never_joins_one_ios_start_to_anothers_end() {
    let read = |micros: u32, events: &str, system: &str| {
        let line = |(at, event): (u32, char)| {
            let rest = if event == 'D' {
                "issue: 8,0 R 4096 () 64 + 8 [a]"
            } else {
                "complete: 8,0 R () 64 + 8 [0]"
            };
            let task = if system.is_empty() { "a-7" } else { "a 7" };
            events
                .contains(event)
                .then(|| format!("{task} [001] 5.{at:06}: {system}block_rq_{rest}\n"))
        };
        [(micros, 'D'), (micros + 10, 'C')].into_iter().filter_map(line).collect::<String>()
    };
    let trace = |system, marker: &str, end: &str| {
        let [first, second, third, fourth] = [(100, "DC"), (200, "D"), (900, "C"), (1000, "DC")]
            .map(|(at, events)| read(at, events, system));
        Case::new(format!("{first}{second}{marker}\n{third}{fourth}{end}"))
    };
    let latencies =
        |case: &Case| case.recording.rows("SELECT d2c_ns FROM io WHERE d2c_ns IS NOT NULL");
    assert_eq!(latencies(&trace("", "", "")).len(), 3, "without a marker, nothing shows the loss");
    for (system, marker, lost) in [
        ("", "CPU:1 [LOST 2 EVENTS]", 2),
        ("", "CPU:1 [LOST EVENTS]", 1),
        ("", "CPU:1 [2 EVENTS DROPPED]", 2),
        ("", "CPU:1 [EVENTS DROPPED]", 1),
        ("block:", "a 7 [001] 5.000910: PERF_RECORD_LOST lost 2", 2),
    ] {
        let case = trace(system, marker, "");
        assert_eq!(
            (latencies(&case), case.lost()),
            (vec!["10000".to_owned(); 2], lost),
            "{marker}"
        );
    }
    let case = trace(
        "block:",
        "",
        "Warning:\nProcessed 6 events and lost 1 chunks!\n\nCheck IO/CPU overload!\n",
    );
    assert!(latencies(&case).is_empty() && case.warnings.contains("--show-lost-events"));
}

#[test]
fn an_idle_cpu_that_starts_late_was_not_overwritten() {
    let read = |ms: u32| {
        format!(
            "a-7 [000] 5.{ms:03}000: block_rq_issue: 8,0 R 4096 () {ms} + 8 [a]\n\
             a-7 [000] 5.{ms:03}100: block_rq_complete: 8,0 R () {ms} + 8 [0]\n"
        )
    };
    let busy = |cpu: u32, from: u32| {
        let events = (from..from + 20)
            .map(|micros| format!("b-8 [00{cpu}] 5.{micros:06}: sched_waking: x\n"));
        format!("##### CPU {cpu} buffer started ####\n{}", events.collect::<String>())
    };
    let (early, late): (String, String) =
        ((1..=4).map(read).collect(), (5..=10).map(read).collect());
    let case = Case::new(format!(
        "# entries-in-buffer/entries-written: 41/141   #P:3\n{early}{}{late}\
         ##### CPU 2 buffer started ####\nc-9 [002] 5.020000: sched_waking: x\n",
        busy(1, 4500)
    ));
    assert_eq!(
        [case.recording.count("io WHERE d2c_ns IS NULL"), case.recording.count("io"), case.lost()],
        [4, 10, 100]
    );
}

#[test]
fn older_and_newer_biosnoops_are_read_with_or_without_their_header() {
    let old_bcc = "0.000000000    supervise      1950   xvda1   W  13092560  4096       0.74
0.000178000    ?              0              R  -1        0          0.10
-0.000020000   Web Content    1951   xvda1   R  8         512        2.00\n";
    let expected =
        ["Web Content,read,8,512,complete,2000,", "supervise,write,13092560,4096,complete,740,"];
    assert_eq!(Case::new(old_bcc).ios(), expected);
    let header = "TIME(s)        COMM           PID    DISK    T  SECTOR    BYTES   LAT(ms)";
    assert_eq!(
        Case::new(format!("\u{feff}{header}\n{old_bcc}^C").replace('\n', "\r\n")).ios(),
        expected
    );

    // Wide numbers leave no space between the columns.
    let wide = "TIME(s)     COMM           PID     DISK      T SECTOR     BYTES  QUE(ms) LAT(ms)
9.000000    dd             7       sda       W 8          10485761234.50 2000.25\n";
    assert_eq!(Case::new(wide).ios(), ["dd,write,8,1048576,complete,2000250,3234750"]);

    let libbpf =
        "TIMESTAMP    COMM           PID     DISK    T    SECTOR     BYTES   QUE(ms) LAT(ms)
23:59:59.990 fstrim         7       sda     D    8          4096      1.000   2.000
00:00:00.010 fio            8       sda     WS   16         4096     -1.000   3.000\n";
    let case = Case::new(libbpf);
    assert_eq!(
        case.ios(),
        ["fstrim,discard,8,4096,complete,2000,3000", "fio,write,16,4096,partial,3000,"]
    );
    assert_eq!(case.recording.rows("SELECT ts_ns FROM io ORDER BY 1"), ["0", "20000000"]);
    let wrapped = "0.000000 a 7 sda R 8 4096 1.000\n18446744073.709051 b 8 sda RA 16 4096 1.000\n";
    assert_eq!(
        Case::new(wrapped).recording.rows("SELECT comm, ts_ns / 1000 FROM io ORDER BY 2"),
        ["b,0", "a,500"]
    );

    for (header, row, device) in [
        ("TIME(ms)     COMM             PID    LAT(ms)", "611 my job 7 10", "unknown"),
        (
            "TIME(ms)     DISK ID        COMM             PID    LAT(ms)\n  MAJOR MINOR",
            "611 8 16 my job 7 10",
            "\"8,16\"",
        ),
    ] {
        let case = Case::new(format!("Attaching 4 probes...\n{header}\n{row}\n"));
        assert_eq!(case.ios(), ["my job,,,,complete,,10000"]);
        assert_eq!(case.recording.rows("SELECT device, pid FROM io"), [format!("{device},7")]);
    }
}

#[test]
fn lines_that_biosnoop_lost_are_counted_and_the_others_keep_their_latencies() {
    let [first, second] = ["10.000000 a 7 sda R 8 4096 1.00", "12.000000 a 7 sda R 8 4096 2.00"];
    for (message, lost) in [
        ("Possibly lost 5 samples", 5),
        ("lost 5 events on CPU #1", 5),
        ("Lost 5 events", 5),
        ("1Possibly lost 5 samples\n1.000000 a 7 sda R 8 4096 9.00", 6),
    ] {
        let case = Case::new(format!("{first}\n{message}\n{second}\n"));
        assert_eq!(case.ios(), ["a,read,8,4096,complete,1000,", "a,read,8,4096,complete,2000,"]);
        assert_eq!(case.lost(), lost);
    }
}

#[test]
fn iosnoop_has_a_start_or_an_end_and_its_user_says_what_it_timed() {
    let trace = |times: &str, between: &str| {
        format!(
            "{times} COMM PID TYPE DEV BLOCK BYTES LATms\n5.010000 a 7 R 8,0 8 4096 9.00\n{between}\
             5.012000 <...> 8 WS 8,0 16 512 1.00\n5.020000 a 7 R 8,0 8 4096 3.00\n\nEnding tracing...\n"
        )
    };
    for (times, starts) in [("STARTs", ["0", "2", "10"]), ("ENDs", ["0", "10", "16"])] {
        let case = Case::new(trace(times, ""));
        assert_eq!(
            case.ios()[..2],
            ["a,read,8,4096,complete,9000,", ",write,16,512,complete,1000,"]
        );
        assert_eq!(case.recording.rows("SELECT ts_ns / 1000000 FROM io ORDER BY 1"), starts);
    }
    let queued = Case::with(trace("ENDs", ""), &["--iosnoop-start", "insert"]);
    assert_eq!(queued.ios()[0], "a,read,8,4096,complete,,9000");
    let lacks = |case: Case, word: &str| {
        case.recording.rows("SELECT lacks FROM segments")[0].contains(word)
    };
    assert!(lacks(Case::new(trace("ENDs", "")), "stage") && !lacks(queued, "submitters"));
    assert!(!lacks(Case::with(trace("ENDs", ""), &["--iosnoop-start", "issue"]), "stage"));

    let case = Case::new(trace("ENDs", "WARNING: CPU:0 [LOST 40 EVENTS]\n"));
    assert_eq!(case.ios()[1..], [",write,16,512,partial,,", "a,read,8,4096,complete,3000,"]);
    assert_eq!(case.lost(), 40);
}

#[test]
fn a_trace_that_is_cut_anywhere_keeps_what_is_whole() {
    let last = "a-7 [000] d..2 700.300000: block_rq_issue: 179,0 R 4096 () 123456 + 8 [a]";
    for length in (1..last.len()).step_by(6) {
        let case = Case::new(format!("{ATRACE}{}", &last[..length]));
        assert_eq!(case.ios(), ["Jit thread pool,read,4096,16384,complete,400,"], "{length}");
    }
}

#[test]
fn two_traces_or_two_runs_are_not_taken_for_one() {
    let folder = TempDir::new().unwrap();
    let run = "TIME(ms) COMM PID LAT(ms)\n611 a 7 10\n";
    for (name, content) in [("a", ATRACE), ("b", ATRACE), ("twice", &run.repeat(2))] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    for inputs in [&["a", "b"][..], &["twice"]] {
        let output = ioquery()
            .arg("import")
            .args(inputs)
            .args(["--out", "rec"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(text(&output.stderr).contains("import each by itself") && !output.status.success());
    }
}

/// Linux 3 has no completion of a flush request. The write's last completion tells its end.
#[test]
fn an_inserted_commit_ends_after_its_flushes() {
    let case = Case::new(
        "jbd2-278 [000] 382.075000: block_rq_insert: 8,16 FWFS 0 () 64 + 8 [jbd2]
         jbd2-278 [000] 382.075010: block_rq_issue: 8,16 FWS 0 () 18446744073709551615 + 0 [jbd2]
         <idle>-0 [000] 382.115000: block_rq_issue: 8,16 WS 0 () 64 + 8 [swapper/0]
         <idle>-0 [000] 382.115200: block_rq_complete: 8,16 WS () 64 + 8 [0]
         <idle>-0 [000] 382.115210: block_rq_issue: 8,16 FWS 0 () 18446744073709551615 + 0 [swapper/0]
         <idle>-0 [000] 382.130000: block_rq_complete: 8,16 WS () 64 + 0 [0]\n",
    );
    assert_eq!(case.recording.rows("SELECT comm, q2c_ns FROM io"), ["jbd2,55000000"]);
}

#[test]
fn a_slow_flush_that_is_nobodys_io_is_not_passed_over() {
    let case = Case::new(
        "db-50 [000] 100.000000: block_rq_insert: 8,0 WS 4096 () 8 + 8 [db]
         db-50 [000] 100.000005: block_rq_issue: 8,0 WS 4096 () 8 + 8 [db]
         <idle>-0 [000] 100.000200: block_rq_complete: 8,0 WS () 8 + 8 [0]
         kworker-9 [000] 100.001000: block_rq_issue: 8,0 FF 0 () 0 + 0 [kworker]
         <idle>-0 [000] 100.301000: block_rq_complete: 8,0 FF () 18446744073709551615 + 0 [0]
         <idle>-0 [000] 100.301002: block_rq_complete: 8,0 WS () 0 + 0 [0]\n",
    );
    let output = ioquery().arg("diagnose").arg(&case.recording.0).output().unwrap();
    let said = text(&[output.stdout, output.stderr].concat());
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    for words in ["cannot rule out slow I/O", "slow_flush may be missed", "took 300 ms"] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn text_from_a_web_page_is_read_unless_its_lines_are_wrapped() {
    let perf = "  a 7 [001] 5.000010: block:block_rq_issue: 8,0 R 4096 () 64 + 8 [a]
  swapper 0 [001] 5.000050: block:block_rq_complete: 8,0 R () 64 + 8 [0]\n";
    assert_eq!(Case::new(perf.replace(' ', "\u{a0}")).ios(), ["a,read,64,4096,complete,40,"]);
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("trace"), perf.replace("() ", "()\n")).unwrap();
    let refusal = ioquery().arg("info").arg(folder.path().join("trace")).output().unwrap().stderr;
    assert!(text(&refusal).contains("each must be on one line"), "{}", text(&refusal));
}
