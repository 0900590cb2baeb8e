//! What is exported, as a stream or as text, is imported again unchanged.

use iorec_blktrace::{ActionMask, EventRow, LineFormat, SyntaxError, Writer};
use jiff::tz::TimeZone;

use crate::SEEDS;
use crate::encode::{USUAL, line};
use crate::imported::import_bytes;
use crate::workload::{Event, THREADS, workload};

const START_NS: i64 = 1_800_000_000_123_456_789;

fn row(event: &Event) -> EventRow<'static> {
    let (actions, ts_ns) = ("QMFGRDCIX", START_NS + event.time_ns as i64);
    EventRow {
        ts_us: ts_ns / 1000,
        ts_ns,
        device_number: 8 << 20,
        cpu: event.cpu.into(),
        action: actions.matches(event.action).next().unwrap(),
        rwbs: if event.is_write { "W" } else { "R" },
        sector: event.sector as i64,
        bytes: event.sectors as i64 * 512,
        tid: THREADS[event.thread].0.into(),
        comm: THREADS[event.thread].1,
        split_sector: (event.sector + event.sectors) as i64,
        has_request: "IDRC".contains(event.action),
        ..EventRow::default()
    }
}

#[test]
fn a_stream_keeps_its_events_names_and_clock() {
    for seed in SEEDS {
        let (workload, mut writer) = (workload(seed), Writer::new(Vec::new()));
        workload.events.iter().for_each(|event| writer.write(&row(event)).unwrap());
        let imported = import_bytes(writer.finish().unwrap()).unwrap();
        assert_eq!(imported.latencies(), workload.truth, "seed {seed}");
        assert_eq!(imported.contexts, import_bytes(USUAL.file(&workload.events)).unwrap().contexts);
        assert_eq!((imported.report.start_ns, imported.report.warnings), (START_NS, Vec::new()));
    }
}

#[test]
fn the_default_header_can_be_spelled_as_a_format() {
    let mut format: LineFormat = r"%D %2c %8s %5T.%9t %5p %2a %3d %S + %n [%C]\n".parse().unwrap();
    for event in workload(0).events {
        let rendered = format.render(&row(&event), &TimeZone::UTC);
        let compared = if "CRX".contains(event.action) { 48 } else { rendered.len() };
        assert_eq!(rendered[..compared], line(&event)[..compared]);
    }
}

#[test]
fn a_name_cannot_send_commands_to_a_terminal() {
    let mut format: LineFormat = "%-12C|%e|100%%".parse().unwrap();
    let row = EventRow { comm: "a\x1b[2J", error: 5, ..EventRow::default() };
    assert_eq!(format.render(&row, &TimeZone::UTC), r"a\x1b[2J    |-5|100%");
}

#[test]
fn masks_add_up() {
    let events = workload(0).events;
    for (text, actions) in [("ISSUE,complete", "DC"), ("queue", "QGMFI"), ("0x100", "IDRC")] {
        let mask: ActionMask = text.parse().unwrap();
        for event in &events {
            assert_eq!(mask.matches(&row(event)), actions.contains(event.action), "{text}");
        }
    }
}

#[test]
fn mistakes_in_formats_and_masks_are_named() {
    let cases = [
        ("%q", SyntaxError::Field('q')),
        ("%u", SyntaxError::Elapsed),
        ("%-5", SyntaxError::Unfinished),
        (r"\x", SyntaxError::Escape('x')),
        ("%99999999999999999999999a", SyntaxError::Width(1000)),
    ];
    for (text, expected) in cases {
        assert_eq!(text.parse::<LineFormat>().err(), Some(expected));
    }
    let message = |text: &str| text.parse::<ActionMask>().unwrap_err().to_string();
    assert!(
        message("read,isue").starts_with("\"isue\" is not an action mask; the masks are ahead")
    );
    assert_eq!(message("0x10000"), "0x10000 is not a hexadecimal mask from 1 to ffff");
}
