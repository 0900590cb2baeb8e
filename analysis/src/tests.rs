//! The library as a caller other than the command sees it.

use std::fs;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use futures::{FutureExt, TryStreamExt};
use jiff::tz::TimeZone;

use crate::analyses::group::Group;
use crate::analyses::top::{self, Ranking};
use crate::diagnosis::diagnose;
use crate::engine::Engine;
use crate::environment::{Environment, Progress};
use crate::error::Error;
use crate::model::recording::Source;
use crate::model::selection::{Places, Selection};
use crate::share::{self, Bundle};
use crate::warning::Warning;

fn stored(name: &str) -> Source {
    Source::whole(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../query/tests/recordings").join(name),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn engines_in_one_process_keep_their_own_zones() {
    // The recording is from 07:47 UTC.
    for (name, hour) in [("Asia/Tokyo", 16), ("America/New_York", 2)] {
        let environment = Environment::new(TimeZone::get(name).unwrap(), std::env::temp_dir());
        let source = Source { since: Some(format!("{hour}:47:01")), ..stored("format-1") };
        let engine = Engine::open(&source, &environment).unwrap();
        let sql = "SELECT min(ts) AS ts, date_part('hour', min(ts)) AS hour FROM io";
        let answer = engine.answer(sql).await.unwrap();
        let in_zone = DataType::Timestamp(TimeUnit::Microsecond, Some(name.into()));
        assert_eq!(answer.schema.field(0).data_type(), &in_zone);
        assert_eq!(answer.rows().unwrap()[0]["hour"], hour);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_query_gives_its_warnings() {
    let environment = Environment::for_tests();
    let engine = Engine::open(&stored("format-1"), &environment).unwrap();
    let of_recording = environment.warnings.take();
    assert!(of_recording.iter().any(|warning| matches!(warning, Warning::LostEvents { .. })));
    for _ in 0..2 {
        engine.answer("SELECT count(*) FROM io").await.unwrap();
        assert_eq!(environment.warnings.take(), []);
        engine.answer("SELECT count(*) FROM journal").await.unwrap();
        let warnings = environment.warnings.take();
        assert!(matches!(warnings[..], [Warning::NotRecorded { table: "journal", .. }]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_can_end_a_diagnosis_at_its_first_segment() {
    let give_up = |_| -> Progress { Box::new(|done, _| resume_unwind(Box::new(done))) };
    let environment = Environment { on_job: Arc::new(give_up), ..Environment::for_tests() };
    let engine = Engine::open(&stored("format-1"), &environment).unwrap();
    let ended = AssertUnwindSafe(diagnose(&engine, &Selection::default())).catch_unwind().await;
    assert_eq!(ended.err().unwrap().downcast_ref::<u64>(), Some(&1));
    assert_eq!(engine.answer("SELECT count(*) FROM io").await.unwrap().rows().unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn mistakes_can_be_told_apart() {
    let environment = Environment::for_tests();
    let open = |source| Engine::open(&source, &environment);
    assert!(matches!(open(stored("absent")), Err(Error::Missing(_))));
    let at = |until: &str| Source { until: Some(until.into()), ..stored("format-2") };
    assert!(matches!(open(at("teatime")), Err(Error::Time(_))));
    assert!(matches!(open(at("2001-01-01")), Err(Error::OutsideRecording { .. })));

    let selection = Selection { devices: vec!["sdz".into()], ..Selection::default() };
    let options = top::Options {
        by: vec![Group::Op],
        only: Default::default(),
        interval_ns: None,
        sort: Ranking::Iops,
        limit: None,
    };
    let query = top::query(&open(stored("format-2")).unwrap(), &selection, &options);
    assert!(matches!(query, Err(Error::Unknown { what: "device", .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn scratch_space_lasts_as_long_as_a_result_needs_it() {
    let [scratch, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let environment = Environment::new(TimeZone::UTC, scratch.path().to_owned());
    let left = || fs::read_dir(scratch.path()).unwrap().count();
    let out = folder.path().join("case.tar");
    let options = share::Options { out, map: None, places: Places::default(), keep: Vec::new() };
    let original = Engine::open(&stored("format-2"), &environment).unwrap();
    let count = original.answer("SELECT count(*) AS ios FROM io").await.unwrap().rows().unwrap();
    Bundle::new(&options).unwrap().write(&original).await.unwrap();

    let unpacked = Engine::open(&Source::whole(&options.out), &environment).unwrap();
    let batches = unpacked.run_script("SELECT sector FROM io").await.unwrap();
    drop((original, unpacked));
    assert!(left() > 0);
    let batches: Vec<_> = batches.try_collect().await.unwrap();
    assert_eq!(count[0]["ios"], batches.iter().map(|batch| batch.num_rows()).sum::<usize>());
}
