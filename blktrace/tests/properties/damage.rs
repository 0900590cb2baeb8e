//! Fuzzing: whatever the bytes, an import gives a readable recording or a clear error.
//!
//! `FUZZ_ROUNDS` sets how many inputs each test tries.

use fastrand::Rng;
use iorec_blktrace::Error;

use crate::SEEDS;
use crate::encode::{Layout, USUAL, text};
use crate::forms::{gzip, zstd};
use crate::imported::import_bytes;
use crate::workload::workload;

fn rounds() -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(120, |rounds| rounds.parse().unwrap())
}

/// Returns whether it was imported.
fn assert_handled(bytes: &[u8], seed: u64) -> bool {
    let result = std::panic::catch_unwind(|| import_bytes(bytes));
    let messages = match result.unwrap_or_else(|_| panic!("seed {seed}")) {
        Ok(imported) => {
            assert!(imported.rows.is_sorted_by_key(|row| row.ts_ns), "seed {seed}");
            Ok(imported.report.warnings.concat())
        }
        Err(
            error @ (Error::Invalid { .. }
            | Error::Foreign { .. }
            | Error::Silence { .. }
            | Error::Empty
            | Error::SeveralCaptures(_)),
        ) => Err(error.to_string()),
        Err(error) => panic!("seed {seed}: {error}"),
    };
    let (Ok(message) | Err(message)) = &messages;
    assert!(!message.contains(char::is_control), "seed {seed}: {message:?}");
    messages.is_ok()
}

#[test]
fn both_parsers_survive_changed_bytes() {
    let events = &workload(0).events[..80];
    let other = Layout { version: 8, is_big_endian: true, cgroup: Some(7) };
    let (binary, text) = (USUAL.file(events), text(events).into_bytes());
    let forms = [gzip(&binary), zstd(&text), binary, other.file(events), text];
    let is_imported = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let mut bytes = forms[seed as usize % forms.len()].clone();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..bytes.len() - 24);
            match random.u8(..8) {
                0 => drop(bytes.drain(at..at + random.usize(..24))),
                1 => bytes[at..at + random.usize(..8)].fill(0xff),
                2 => bytes[at..at + random.usize(..24)].fill(b'9'),
                _ => bytes[at] = random.u8(..),
            }
        }
        assert_handled(&bytes, seed)
    };
    let imported = rounds().filter(is_imported).count() as u64;
    assert!(0 < imported && imported < rounds().end, "both outcomes must be tried: {imported}");
}

/// Well-formed lines in any order, crowded into a few sectors of a few devices.
#[test]
fn the_matcher_survives_events_that_make_no_sense() {
    for seed in rounds() {
        let mut random = Rng::with_seed(seed);
        let mut actions: Vec<_> = "AAQQQXGGMFSIDDDRCCCP".chars().collect();
        actions.retain(|_| random.u8(..4) > 0);
        let mut lines = String::new();
        for step in 1..300 {
            let [device, source] = [(); 2].map(|()| ["8,0", "8,1", "253,0"][random.usize(..3)]);
            let action = random.choice(&actions).unwrap();
            let rwbs = ["W", "W", "W", "R", "FWFS", "FN", "DS", "N"][random.usize(..8)];
            let [sector, other, sectors] = [(); 3].map(|()| 8 * random.u64(..4));
            let tail = match action {
                'A' => format!("{sector} + {sectors} <- ({source}) {other}"),
                'X' => format!("{sector} / {other} [t]"),
                _ if random.u8(..20) == 0 => "36 (12 00 ..) [0]".to_owned(),
                _ => format!("{sector} + {sectors} [{}]", random.u8(..10) / 9),
            };
            let (cpu, seconds, tid) =
                (random.u8(..2), step / 100 * (seed % 8 / 7) * 700, random.u8(1..3));
            lines +=
                &format!("{device} {cpu} 0 {seconds}.{step:06} {tid} {action} {rwbs} {tail}\n");
        }
        assert!(assert_handled(lines.as_bytes(), seed), "seed {seed}");
    }
}

#[test]
fn a_truncated_capture_gives_what_is_whole_and_says_where_it_was_cut() {
    for seed in SEEDS {
        let (events, mut random) = (workload(seed).events, Rng::with_seed(seed));
        let kept = random.usize(10..events.len());
        let expected = import_bytes(USUAL.file(&events[..kept])).unwrap();
        let as_text = |events: &[_]| text(events).into_bytes();
        for encode in [&as_text as &dyn Fn(&[_]) -> Vec<u8>, &|events| USUAL.file(events)] {
            let whole = encode(&events[..kept]).len();
            let imported = import_bytes(&encode(&events)[..whole + random.usize(3..48)]).unwrap();
            assert_eq!(imported.rows, expected.rows, "seed {seed}");
            assert!(imported.warns(&format!("(offset {whole}, ")), "seed {seed}");
        }
        let compressed = gzip(&USUAL.file(&events));
        let imported = import_bytes(&compressed[..compressed.len() / 2]).unwrap();
        assert!(imported.warns("cut short") && imported.report.events > 100, "seed {seed}");
    }
}

#[test]
fn wrong_input_is_refused_with_its_file_and_offset() {
    let events = workload(0).events;
    let (mut damaged, offset) = (USUAL.file(&events), USUAL.file(&events[..7]).len());
    damaged[offset + 2] = 0;
    let mut restarted = events.clone();
    restarted[100..].iter_mut().for_each(|event| event.time_ns -= events[100].time_ns);
    let cases = [
        (text(&restarted).into_bytes(), "times start again from 0 in line 101".into()),
        (damaged, format!("capture, offset {offset}: no blktrace record begins here")),
        (
            Layout { version: 6, ..USUAL }.file(&events),
            "offset 0: this is blktrace version 6".into(),
        ),
        (b"a,b\n1,2\n".to_vec(), "capture: it is text, but not in blkparse's default".into()),
        (Vec::new(), "capture: it is an empty file".into()),
        (vec![0; 100], "the capture holds no I/O events".into()),
    ];
    for (bytes, expected) in cases {
        let message = import_bytes(bytes).err().unwrap().to_string();
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn other_tools_real_text_survives_changed_bytes() {
    let names = "trace latency_format report_raw perf_ns perf_lost lost bcc bpftrace iosnoop";
    let start_of = |name| {
        let path = format!("{}/../tests/captures/5.10/{name}.txt.zst", env!("CARGO_MANIFEST_DIR"));
        let whole = ::zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
        whole[..whole.len().min(12_000)].to_vec()
    };
    let forms: Vec<_> = names.split(' ').map(start_of).collect();
    let is_imported = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let mut bytes = forms[seed as usize % forms.len()].clone();
        for _ in 0..random.usize(1..40) {
            let at = random.usize(..bytes.len() - 24);
            match random.u8(..4) {
                0 => drop(bytes.drain(at..at + random.usize(..24))),
                1 => bytes[at..at + random.usize(..24)].fill(b'9'),
                2 => bytes[at] = *random.choice(b" -:.[]()/\n").unwrap(),
                _ => bytes[at] = random.u8(..),
            }
        }
        assert_handled(&bytes, seed)
    };
    let imported = rounds().filter(is_imported).count() as u64;
    assert!(imported > rounds().end / 2, "{imported}");
}
