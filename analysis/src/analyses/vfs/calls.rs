//! Every call, once: the slow ones from their rows, and the short ones from the histogram.

use iorec_schema::activity::FileCall;
use iorec_schema::rows::loss_source;

use crate::analyses::group::{self, Group};
use crate::analyses::only::Only;
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::loss::{Effect, effects};
use crate::model::recording::Recording;
use crate::model::recording::listing::Listing;
use crate::sql::{fill, op_is_among, timestamp};
use crate::time::Period;

/// A period of the histogram lasts a second, and up to half a second more on an idle host.
const LONGEST_COUNT_NS: i64 = 2_000_000_000;
/// One interval of this length holds any recording.
const ENDLESS_US: i64 = 1 << 53;

#[derive(Clone, Copy)]
pub(crate) struct Intervals {
    pub origin_ns: i64,
    pub length_ns: i64,
}

pub(crate) struct Calls<'a> {
    pub engine: &'a Engine,
    /// On hosts, devices and cgroups.
    pub places: &'a str,
    pub only: &'a Only,
    pub by: &'a [Group],
    pub intervals: Option<Intervals>,
}

/// The length from which every call has a row.
pub(super) fn kept_from_ns(recording: &Recording) -> i64 {
    recording.segments().filter_map(|segment| segment.files.marker.vfs_min_ns).max().unwrap_or(0)
}

/// The histogram does not pass through the rings, so it still has those calls.
pub(super) fn has_lost_rows(recording: &Recording) -> bool {
    recording.losses().any(|(_, loss)| {
        loss.source == loss_source::RING_OVERFLOW && effects(loss).contains(&Effect::MissingCalls)
    })
}

/// The end of the histogram's bucket that holds the time, or -1 for none. Cutting there leaves no
/// bucket with calls of both sorts.
fn bucket_end_ns(ns: i64) -> i64 {
    if ns <= 0 {
        return -1;
    }
    let shift = ((ns - 1) | 4).ilog2() - 2;
    (((ns - 1) >> shift) + 1).saturating_mul(1 << shift)
}

impl Calls<'_> {
    /// Count, mean, percentiles and maximum, for groups that the histogram knows.
    pub fn figures(&self) -> Result<Query, Error> {
        Ok(Query::new(&self.with_lead()?, self.figures_sql()))
    }

    /// The same as a part of another query, which stands for it with `{figures}`.
    pub fn figures_in(&self, template: &str, terms: &[(&str, &str)]) -> Result<Query, Error> {
        let sql = fill(template, &[terms, &[("figures", &self.figures_sql())]].concat());
        Ok(Query::new(&self.with_lead()?, sql))
    }

    /// What those figures can be for the files or processes that `who` and the groups pick.
    pub fn ranges(&self, who: &str) -> Result<Query, Error> {
        let is_of_many = self.by.iter().any(|group| group.is_unknown_to_histogram());
        let mut place = vec!["host", "coalesce(device, '')", "coalesce(cgroup, '')"];
        place.extend(self.by.contains(&Group::Op).then_some("op"));
        // Or each of thousands of files would have a row in every interval.
        place.extend(is_of_many.then_some("CAST(slot AS TEXT)"));
        let place = format!("concat_ws(' ', {})", place.join(", "));
        let first = match (is_of_many, self.intervals) {
            (true, None) => "total_ns DESC NULLS LAST, ",
            _ => "",
        };
        let cut_ns = bucket_end_ns(kept_from_ns(&self.engine.recording));
        let sql = self.sql(include_str!("ranges.sql"), who, cut_ns, first, &[("place", &place)]);
        Ok(Query::new(&self.with_lead()?, sql))
    }

    fn figures_sql(&self) -> String {
        let cut_ns = match has_lost_rows(&self.engine.recording) {
            true => i64::MAX,
            false => bucket_end_ns(kept_from_ns(&self.engine.recording)),
        };
        self.sql(include_str!("figures.sql"), self.places, cut_ns, "", &[])
    }

    fn sql(
        &self,
        template: &str,
        who: &str,
        cut_ns: i64,
        first_order: &str,
        more: &[(&str, &str)],
    ) -> String {
        let (origin_us, step_us) = self.intervals.map_or((0, ENDLESS_US), |intervals| {
            (intervals.origin_ns / 1000, intervals.length_ns / 1000)
        });
        let Period { start_ns, end_ns } = self.engine.recording.period;
        let mut row_filter = self.only.narrow(who);
        let [mut since, mut until] = [String::new(), String::new()];
        if start_ns != Period::ALWAYS.start_ns {
            row_filter += &format!(" AND ts >= {}", timestamp(start_ns));
            since = format!(", {}", start_ns / 1000 - origin_us);
        }
        if end_ns != Period::ALWAYS.end_ns {
            row_filter += &format!(" AND ts < {}", timestamp(end_ns));
            until = format!(", {}", end_ns / 1000 - origin_us);
        }
        let is_counted = if cut_ns < 0 { "true".into() } else { op_is_among(FileCall::COUNTED) };
        let cut_ns = cut_ns.to_string();
        let calls = fill(
            include_str!("calls.sql"),
            &[
                ("cut_ns", &cut_ns),
                ("origin_us", &origin_us.to_string()),
                ("step_us", &step_us.to_string()),
                ("is_counted", &is_counted),
                ("rows", &group::table("vfs", self.by)),
                ("row_filter", &row_filter),
                ("count_filter", &self.only.by_op(self.places)),
                ("since", &since),
                ("until", &until),
            ],
        );
        let keys = group::columns(self.by);
        let (mut columns, mut order) = (keys.clone(), keys.clone());
        let ts = format!("to_timestamp_micros({origin_us} + slot * {step_us}) AS ts");
        if self.intervals.is_some() {
            columns.insert(1, &ts);
            order.insert(1, "ts");
        }
        let terms = [
            ("calls", calls.trim_end()),
            ("cut_ns", &cut_ns),
            ("keys", &keys.join(", ")),
            ("columns", &columns.join(", ")),
            ("order", &format!("{first_order}{}", order.join(", "))),
        ];
        fill(template, &[&terms[..], more].concat())
    }

    /// The short calls of the period's first moments are in a count that began before it.
    fn with_lead(&self) -> Result<Engine, Error> {
        let Recording { location, environment, period, .. } = &*self.engine.recording;
        let start_ns = period.start_ns.saturating_sub(LONGEST_COUNT_NS);
        let wider = Period { start_ns, ..*period }.within(location.exported_period()?);
        if wider == *period {
            return Ok(self.engine.clone());
        }
        let listing = Listing::read(location)?;
        self.engine.over_part(Recording::read(location, &listing, wider, environment, |_| true)?)
    }
}

#[cfg(test)]
mod tests {
    use iorec_abi::calls;

    #[test]
    fn the_cut_is_the_end_of_one_of_the_probes_buckets() {
        let around_powers = (13..61).flat_map(|power| [-1, 0, 1].map(|step| (1 << power) + step));
        for ns in (1..5000).chain([1_000_000]).chain(around_powers) {
            let end_ns = calls::bucket_end_ns(calls::bucket(ns as u64));
            assert_eq!(super::bucket_end_ns(ns), end_ns as i64, "{ns}");
        }
    }
}
