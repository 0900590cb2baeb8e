//! Files that people take for a capture. The real programs make them where that needs no root.

use std::fs;
use std::process::Command;

use iorec_tests::{ioquery, output_of, text};
use tempfile::TempDir;

use crate::records::{self, READ, Record};

/// `script` makes the file `name` from the synthetic capture `sda`.
fn assert_explained(name: &str, script: &str, words: [&str; 2]) {
    let folder = TempDir::new().unwrap();
    let events = [(1000, 'Q'), (2000, 'G'), (3000, 'D'), (9000, 'C')];
    let records = events.map(|(time_ns, action)| Record::new(time_ns, action, READ, 64));
    fs::write(folder.path().join("sda.blktrace.0"), records::file(7, &records)).unwrap();
    output_of(Command::new("sh").args(["-ec", script]).current_dir(&folder));
    for arguments in [&["top", name][..], &["import", name, "--out", "rec"]] {
        let output = ioquery().args(arguments).current_dir(&folder).output().unwrap();
        let message = text(&output.stderr);
        let is_said = |words: &&str| message.contains(words);
        assert!(words.iter().chain([&name]).all(is_said), "{script}: {message}");
        assert!(output.status.code() == Some(1) && !folder.path().join("rec").exists());
    }
}

#[test]
fn what_blkparse_and_btt_print_without_their_events_is_named() {
    let (rerun, source) = ("run blkparse again without -f", "give the NAME.blktrace.CPU files");
    for (script, words) in [
        (r"blkparse -i sda -f '%5T.%9t %a %d %S\n'", ["it is blkparse's text, but not in", rerun]),
        (r"blkparse -i sda -f '%C,%a,%S\n'", ["it is blkparse's text, but not in", rerun]),
        (r"blkparse -q -i sda -f '%S %n\n'", ["line 1 is \"64 8\"", rerun]),
        ("blkparse -s -i sda | grep -v '^  8,0'", ["summary, with no events", source]),
        ("blkparse -i sda -d dump >/dev/null; btt -i dump", ["btt's report", source]),
        (":", ["it is an empty file", "check that what wrote it succeeded"]),
    ] {
        assert_explained("given", &format!("{script} >given"), words);
    }
}

#[test]
fn what_is_packed_in_another_way_gets_the_command_that_unpacks_it() {
    assert_explained("sda.xz", "xz <sda.blktrace.0 >sda.xz", ["compressed with xz", "`xz -d`"]);
    assert_explained("sda.gz", "gzip <sda.blktrace.0 | gzip >sda.gz", ["twice", "unpack it"]);
    for name in ["sda.tar.gz", "renamed"] {
        let script = format!("tar -czf {name} sda.blktrace.0");
        assert_explained(name, &script, ["a tar archive", "`tar -xf`"]);
    }
}

/// These are synthetic, in the shape of the real ones.
#[test]
fn the_files_of_other_tracers_are_named() {
    let issue = "block:block_rq_issue: 8,0 R 4096 () 64 + 8 [fio]";
    let switch = "fio-7 [000] d..2. 12.000001: sched_switch: prev_comm=fio";
    for (content, words) in [
        (r"# tracer: nop\n#", ["ftrace's text, with no block events", "trace-cmd record -e block"]),
        (switch, ["ftrace's text, with no block events", "category disk"]),
        ("fio 7 [000] 12.000001: sched:sched_switch: x", ["`perf script`", "-e 'block:*'"]),
        (&format!("fio 7 [000] {issue}"), ["`perf script`, without times", "-F"]),
        ("TIME(ms) DISK COMM PID LAT(ms)", ["the header of biosnoop", "no I/O"]),
        ("PERFILE2h", ["perf's data", "`perf script --ns --show-lost-events -i given >perf.txt`"]),
        (r"\027\010Dtracing6", ["trace-cmd's data", "`trace-cmd report -t -i given >trace.txt`"]),
        ("Device r/s w/s %%util", ["iostat's report", "iorec record"]),
    ] {
        assert_explained("given", &format!(r"printf '{content}\n' >given"), words);
    }
    assert_explained("my perf", "echo PERFILE2h >'my perf'", ["perf's data", "-i 'my perf' >"]);
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples");
    let script = format!("cp '{samples}'/mixed/*/*00.block.parquet given");
    assert_explained("given", &script, ["a Parquet file", "the recording's folder"]);
}
