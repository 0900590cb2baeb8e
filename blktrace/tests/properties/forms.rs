//! Every form of one capture gives the same recording.

use std::io::Write;

use fastrand::Rng;
use iorec_blktrace::{Error, is_capture};

use crate::SEEDS;
use crate::encode::{Layout, USUAL, line, text};
use crate::imported::{folder_of, import_bytes, import_paths};
use crate::workload::{CPUS, THREADS, workload};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn versions_byte_orders_cgroups_and_compression_change_nothing() {
    let events = workload(1).events;
    let expected = import_bytes(USUAL.file(&events)).unwrap();
    for form in 0..8 {
        let cgroup = (form & 4 != 0).then_some(4242);
        let layout = Layout { version: 7 + form % 2, is_big_endian: form & 2 != 0, cgroup };
        let bytes = layout.file(&events);
        for bytes in [gzip(&bytes), zstd(&bytes), bytes] {
            let imported = import_bytes(bytes).unwrap();
            assert_eq!(imported.rows, expected.rows, "{layout:?}");
            for context in &imported.contexts {
                let submitter = (context.tid.unwrap() as u32, context.comm.as_deref().unwrap());
                assert!(THREADS.contains(&submitter), "{context:?}");
                assert_eq!(context.cgroup.as_deref(), cgroup.map(|_| "inode:4242"));
            }
        }
    }
}

#[test]
fn per_cpu_files_are_found_by_folder_base_name_or_list() {
    let events = workload(2).events;
    let file = |cpu| {
        let own: Vec<_> = events.iter().filter(|event| event.cpu == cpu).cloned().collect();
        // The names do not say which CPU is inside.
        (format!("sda.blktrace.{}", (cpu + 1) % CPUS), USUAL.file(&own))
    };
    let mut files: Vec<_> = (0..CPUS).map(file).collect();
    files.push((format!("sda.blktrace.{CPUS}"), Vec::new()));
    let (folder, expected) = (folder_of(&files), import_bytes(USUAL.file(&events)).unwrap());
    let list = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    for inputs in [vec![folder.path().to_owned()], vec![folder.path().join("sda")], list] {
        assert!(is_capture(&inputs[0]));
        assert_eq!(import_paths(&inputs).unwrap().rows, expected.rows, "{inputs:?}");
    }
    assert!(!is_capture(&folder.path().join("sdb")));
    assert!(matches!(import_paths(&[folder.path().join("sdb")]), Err(Error::Missing { .. })));
}

#[test]
fn events_out_of_order_or_repeated_are_sorted_and_counted_once() {
    let events = workload(3).events;
    let mut doubled = [&events[..], &events[..]].concat();
    Rng::with_seed(3).shuffle(&mut doubled);
    let imported = import_bytes(USUAL.file(&doubled)).unwrap();
    assert_eq!(imported.rows, import_bytes(USUAL.file(&events)).unwrap().rows);
    assert!(imported.warns(&format!("counted once: {}.", events.len())));
}

#[test]
fn text_as_people_pass_it_around_equals_the_binary_capture() {
    for seed in SEEDS {
        let (events, mut random) = (workload(seed).events, Rng::with_seed(seed));
        let ending = ["\n", "\r\n", "\r"][random.usize(..3)];
        let mut messy = String::from("\u{feff}#Maj,Mn CPU SeqNo\nroot@db1:~# blkparse -i sda\n");
        for event in &events {
            messy += &match random.u8(..6) {
                0 => line(event).replace(' ', "\t"),
                1 => line(event).replacen("0.", "0,", 1),
                2 => format!("\n{}", line(event).trim_start()),
                3 => {
                    line(event).replace('\n', "  \n  8,0 1 0 0.000000001 0 m N cfq101 put_queue\n")
                }
                _ => line(event),
            };
        }
        messy += "CPU0 (sda):\n Reads Queued: 0, 0KiB\nEvents (sda): 9 entries\n";
        let messy = messy.replace('\n', ending);
        let utf16: Vec<_> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = import_bytes(USUAL.file(&events)).unwrap();
        for bytes in [gzip(messy.as_bytes()), utf16, messy.into_bytes()] {
            let imported = import_bytes(bytes).unwrap();
            assert_eq!(imported.rows, expected.rows, "seed {seed}");
            assert_eq!(imported.contexts, expected.contexts, "seed {seed}");
            assert!(imported.warns("Lines not understood: 1. The first is line 2 of"));
        }
    }
}

#[test]
fn two_captures_are_not_taken_for_one() {
    let files = [4, 5].map(|seed| (format!("run-{seed}"), text(&workload(seed).events).into()));
    let folder = folder_of(&files);
    let result = import_paths(&files.map(|(name, _)| folder.path().join(name)));
    assert!(matches!(result, Err(Error::SeveralCaptures(_))));
}
