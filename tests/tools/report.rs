//! The samples' reports in a real browser.

use std::path::Path;

use iorec_tests::{Recording, check_in_browser};

#[test]
fn the_samples_draw_and_answer_the_pointer() {
    for sample in [
        "incidents/writeback_burst",
        "throttled",
        "mixed",
        "../query/tests/cases/frozen_filesystem",
        "../query/tests/databases/commits",
    ] {
        check_in_browser(&Recording(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples").join(sample),
        ));
    }
}
