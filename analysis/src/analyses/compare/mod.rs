//! What changed between two recordings, or two periods of one.

mod side;

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::datatypes::DataType;
use iorec_schema::lack;
use serde::Serialize;

pub use self::side::Side;
use self::side::{Figure, Key};
use super::bearing;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::selection::Selection;

/// A figure has changed if it moved by this factor, and rests on this many observations.
const FACTOR: f64 = 1.5;
const ENOUGH: i64 = 16;
/// A p99 needs a few observations beyond it.
const ENOUGH_FOR_A_TAIL: i64 = 300;
/// A maximum is one observation, and often doubles by chance.
const FACTOR_FOR_A_MAXIMUM: f64 = 4.0;
/// A percentile of the thinned past can be off by a half.
const FACTOR_FOR_AN_ESTIMATE: f64 = 1.5 * FACTOR;

/// A figure or a setting, whether or not it changed.
#[derive(Default, Serialize)]
pub struct Change {
    pub host: String,
    pub device: Option<String>,
    pub subject: String,
    pub metric: String,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub ratio: Option<f64>,
    pub before_setting: Option<String>,
    pub after_setting: Option<String>,
    pub has_changed: bool,
}

pub struct Comparison {
    pub changes: Vec<Change>,
    /// What could not be compared, such as `vfs on sda`.
    pub on_one_side_only: BTreeSet<String>,
}

/// A host or device of the selection need be in only one of them.
pub fn sides(before: &Engine, after: &Engine, selection: &Selection) -> Result<[Side; 2], Error> {
    for engine in [before, after] {
        engine.recording.require(lack::TIMES, "rates to compare")?;
        engine.recording.warn_of_lacks(&[bearing::ON_LOAD, bearing::ON_STAGES].concat());
    }
    match (Side::new(before, selection)?, Side::new(after, selection)?) {
        ((_, Some(unknown)), (_, Some(_))) => Err(unknown),
        ((before, _), (after, _)) => Ok([before, after]),
    }
}

pub async fn compare(sides: &[Side; 2]) -> Result<Comparison, Error> {
    // One host may be set against another, but in a fleet each only against itself.
    let is_single = sides.iter().all(|side| side.hosts().len() == 1);
    let host = |own: &str| if is_single { sides[1].hosts()[0] } else { own }.to_owned();
    let (mut figures, mut settings) =
        (BTreeMap::<Key, [Option<Figure>; 2]>::new(), BTreeMap::<Key, [Option<String>; 2]>::new());
    for (number, side) in sides.iter().enumerate() {
        let mut own = Vec::<Figure>::new();
        for query in [&side.query].into_iter().chain(&side.syncs) {
            own.extend(query.answer().await?.parse()?);
        }
        for figure in own {
            let key = [
                host(&figure.host),
                figure.device.clone(),
                figure.subject.clone(),
                figure.metric.clone(),
            ];
            figures.entry(key).or_default()[number] = Some(figure);
        }
        for (mut key, value) in side.settings() {
            key[0] = host(&key[0]);
            settings.entry(key).or_default()[number] = Some(value);
        }
    }
    let named = |[host, device, subject, metric]: Key| Change {
        host,
        device: Some(device).filter(|name| !name.is_empty()),
        subject,
        metric,
        ..Change::default()
    };
    let settings = settings.into_iter().map(|(key, [before, after])| Change {
        has_changed: before.is_some() && after.is_some() && before != after,
        before_setting: before,
        after_setting: after,
        ..named(key)
    });
    let mut on_one_side_only = BTreeSet::new();
    let figures = figures.into_iter().map(|(key, pair)| {
        let is_rate = !(key[3].ends_with("_ns") || key[3] == "mean_bytes");
        let known = pair.iter().flatten().next().expect("one side made the entry");
        let [before, after] = [0, 1].map(|side| match &pair[side] {
            Some(figure) => figure.number,
            None if sides[side].has_watched((!is_single).then_some(&key[0]), known) => {
                is_rate.then_some(0.0)
            }
            None => {
                on_one_side_only.insert(format!("{} on {}", known.needs, known.device));
                None
            }
        });
        let samples = pair.iter().map(|figure| figure.as_ref().map_or(0, |figure| figure.samples));
        let is_enough = match &*key[3] {
            "errors" => true,
            "p90_ns" => samples.min() >= Some(ENOUGH_FOR_A_TAIL / 10),
            "p99_ns" => samples.min() >= Some(ENOUGH_FOR_A_TAIL),
            "p99_9_ns" => samples.min() >= Some(10 * ENOUGH_FOR_A_TAIL),
            _ if is_rate => samples.max() >= Some(ENOUGH),
            _ => samples.min() >= Some(ENOUGH),
        };
        let both = before.zip(after);
        let factor = match &*key[3] {
            "max_ns" => FACTOR_FOR_A_MAXIMUM,
            "p50_ns" | "p99_ns" if sides.iter().any(Side::is_thinned) => FACTOR_FOR_AN_ESTIMATE,
            _ => FACTOR,
        };
        let has_moved = both.is_some_and(|(a, b)| a != b && a.max(b) >= factor * a.min(b));
        let ratio = both.filter(|&(before, _)| before > 0.0).map(|(before, after)| after / before);
        Change { before, after, ratio, has_changed: is_enough && has_moved, ..named(key) }
    });
    let changes = settings.chain(figures).collect();
    Ok(Comparison { changes, on_one_side_only })
}

impl Comparison {
    pub fn to_answer(&self) -> Result<Answer, Error> {
        let kind = |name| match name {
            "before" | "after" | "ratio" => DataType::Float64,
            "has_changed" => DataType::Boolean,
            _ => DataType::Utf8,
        };
        let columns = [
            "host",
            "device",
            "subject",
            "metric",
            "before",
            "after",
            "ratio",
            "before_setting",
            "after_setting",
            "has_changed",
        ];
        Answer::of(&columns.map(|name| (name, kind(name))), &self.changes)
    }
}
