//! Times as people type and read them. All values are wall-clock Unix nanoseconds.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

const FORMS: &str =
    "expected a time such as 10m, 14:05, \"2026-12-25 14:05\" or 2026-12-25T14:05:00Z";
const FORMS_IN_QUERY: &str =
    "expected a time such as '14:05', '2026-12-25 14:05' or '2026-12-25T14:05:00Z'";

#[derive(Debug, thiserror::Error)]
#[error("{flag} {given:?}: {problem}")]
pub struct TimeError {
    /// `--since` or `--until`.
    pub flag: &'static str,
    pub given: String,
    pub problem: String,
}

/// A time zone, with Arrow's name for it. Timestamp columns carry that, so that a time in a query
/// means what it means in `--since` and in the results.
#[derive(Clone, Debug)]
pub struct Zone {
    rules: TimeZone,
    arrow_name: Arc<str>,
}

impl Zone {
    pub fn new(rules: TimeZone) -> Self {
        let arrow_name: Arc<str> = match rules.iana_name().filter(|name| name.parse::<Tz>().is_ok())
        {
            Some(name) => name.into(),
            None => {
                Timestamp::now().to_zoned_datetime(rules.clone()).strftime("%:z").to_string().into()
            }
        };
        match arrow_name.parse::<Tz>() {
            Ok(_) => Self { rules, arrow_name },
            // Arrow has no name for an offset with seconds.
            Err(_) => Self::new(TimeZone::UTC),
        }
    }

    pub(crate) fn arrow_name(&self) -> &str {
        &self.arrow_name
    }

    pub fn timestamp_type(&self, unit: TimeUnit) -> DataType {
        DataType::Timestamp(unit, Some(Arc::clone(&self.arrow_name)))
    }
}

impl Deref for Zone {
    type Target = TimeZone;

    fn deref(&self) -> &TimeZone {
        &self.rules
    }
}

/// A time that is shown to the millisecond, with its zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    pub ns: i64,
    zone: TimeZone,
}

impl Moment {
    pub fn new(ns: i64, zone: &TimeZone) -> Self {
        Self { ns, zone: zone.clone() }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        zoned(self.ns, &self.zone).strftime("%F %T%.3f %Z").fmt(out)
    }
}

/// From `start_ns` up to but not including `end_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub start_ns: i64,
    pub end_ns: i64,
}

impl Period {
    pub const ALWAYS: Self = Self { start_ns: i64::MIN, end_ns: i64::MAX };

    pub fn contains(self, ns: i64) -> bool {
        self.start_ns <= ns && ns < self.end_ns
    }

    pub fn length_ns(self) -> i64 {
        self.end_ns.saturating_sub(self.start_ns).max(0)
    }

    /// With that much more on either side.
    pub fn widened(self, ns: i64) -> Self {
        Self { start_ns: self.start_ns.saturating_sub(ns), end_ns: self.end_ns.saturating_add(ns) }
    }

    pub fn within(self, other: Self) -> Self {
        Self { start_ns: self.start_ns.max(other.start_ns), end_ns: self.end_ns.min(other.end_ns) }
    }

    /// The shortest that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start_ns: self.start_ns.min(other.start_ns), end_ns: self.end_ns.max(other.end_ns) }
    }

    /// Whether anything that lasts from `start_ns` through `end_ns` falls in this period.
    pub fn touches(self, start_ns: i64, end_ns: i64) -> bool {
        start_ns < self.end_ns && end_ns >= self.start_ns
    }

    /// The period that `--since` and `--until` select in a recording that spans `recorded`.
    pub fn parse(
        since: Option<&str>,
        until: Option<&str>,
        recorded: Self,
        zone: &TimeZone,
    ) -> Result<Self, TimeError> {
        let point =
            |flag, text: &str, within| {
                parse_point(text.trim(), recorded.end_ns, within, zone)
                    .map_err(|problem| TimeError { flag, given: text.to_owned(), problem })
            };
        let end_ns = until.map_or(Ok(i64::MAX), |text| point("--until", text, recorded))?;
        let before_end = Self { end_ns: end_ns.min(recorded.end_ns), ..recorded };
        let start_ns = since.map_or(Ok(i64::MIN), |text| point("--since", text, before_end))?;
        if start_ns >= end_ns {
            let problem = format!(
                "{} is not before --until, {}",
                Moment::new(start_ns, zone),
                Moment::new(end_ns, zone)
            );
            return Err(TimeError {
                flag: "--since",
                given: since.unwrap_or_default().to_owned(),
                problem,
            });
        }
        Ok(Self { start_ns, end_ns })
    }

    /// The period that `--at` selects. It is as long as the time is vague: `14:05` is that minute.
    pub fn parse_moment(at: &str, recorded: Self, zone: &TimeZone) -> Result<Self, TimeError> {
        let start_ns = parse_point(at.trim(), recorded.end_ns, recorded, zone)
            .map_err(|problem| TimeError { flag: "--at", given: at.to_owned(), problem })?;
        let after_hour = at.split_once(':').and_then(|(_, rest)| rest.get(2..));
        let length_ns = match after_hour {
            Some(rest) if rest.contains('.') => 1_000_000,
            Some(rest) if !rest.starts_with(':') => 60_000_000_000,
            _ => 1_000_000_000,
        };
        Ok(Self { start_ns, end_ns: start_ns.saturating_add(length_ns) })
    }
}

/// Equal periods of whole milliseconds, for a chart.
#[derive(Clone, Copy)]
pub struct Bins {
    pub start_ns: i64,
    pub bin_ns: i64,
    pub count: usize,
}

impl Bins {
    pub fn over(period: Period, most: usize) -> Self {
        const MILLISECOND: i64 = 1_000_000;
        let start_ns = period.start_ns - period.start_ns.rem_euclid(MILLISECOND);
        let length_ns = (period.end_ns - start_ns).max(1) as u64;
        let bin_ns = length_ns.div_ceil(most.max(1) as u64).next_multiple_of(MILLISECOND as u64);
        Self { start_ns, bin_ns: bin_ns as i64, count: length_ns.div_ceil(bin_ns) as usize }
    }

    /// What lies outside falls into the first or last.
    pub fn index(self, ns: i64) -> usize {
        (((ns - self.start_ns) / self.bin_ns).max(0) as usize).min(self.count - 1)
    }
}

pub fn parse_duration_ns(text: &str) -> Option<i64> {
    let span = text.trim().parse::<Span>().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_nanos().try_into().ok()
}

/// As `--since` reads it, but for a time before the end: beside a timestamp, `'10ms'` is a mistake.
pub(crate) fn parse_in_query(text: &str, within: Period, zone: &TimeZone) -> Result<i64, String> {
    let text = text.trim();
    let parsed = match !is_time_of_day(text) && parse_duration_ns(text).is_some() {
        true => Err(FORMS.into()),
        false => parse_point(text, within.end_ns, within, zone),
    };
    parsed.map_err(|problem| if problem == FORMS { FORMS_IN_QUERY.into() } else { problem })
}

fn is_time_of_day(text: &str) -> bool {
    text.find(':').is_some_and(|colon| colon <= 2)
}

fn parse_point(text: &str, end_ns: i64, within: Period, zone: &TimeZone) -> Result<i64, String> {
    let is_time_of_day = is_time_of_day(text);
    if !is_time_of_day && let Some(ns) = parse_duration_ns(text) {
        return Ok(end_ns.saturating_sub(ns.saturating_abs()));
    }
    let in_utc =
        text.strip_suffix("UTC").or_else(|| text.strip_suffix('Z').filter(|_| is_time_of_day));
    let (text, zone) = in_utc.map_or((text, zone.clone()), |text| (text.trim_end(), TimeZone::UTC));
    if is_time_of_day {
        let padded = if text.find(':') == Some(1) { format!("0{text}") } else { text.to_owned() };
        // jiff would parse an offset here and then ignore it.
        let time =
            padded.parse::<Time>().ok().filter(|_| !text.contains(['+', '-', '['])).ok_or(FORMS)?;
        return in_zone(day_of(time, within, &zone).to_datetime(time), &zone);
    }
    // Without this, a bare number would be read as a compact date.
    if !text.contains('-') {
        return Err(FORMS.into());
    }
    let text = text.replace(" +", "+").replace(" -", "-");
    match text
        .parse::<Timestamp>()
        .or_else(|_| text.parse::<ZonedDateTime>().map(|zoned| zoned.timestamp()))
    {
        Ok(instant) => Ok(nanoseconds(instant)),
        Err(_) => in_zone(text.parse().map_err(|_| FORMS)?, &zone),
    }
}

/// The last day on which `time` falls within the period, or else the one that comes closest.
fn day_of(time: Time, within: Period, zone: &TimeZone) -> Date {
    let last = zoned(within.end_ns, zone).date();
    let distance = |day: &Date| match zone.to_timestamp(day.to_datetime(time)).map(nanoseconds) {
        Ok(ns) => within.start_ns.saturating_sub(ns).max(ns.saturating_sub(within.end_ns)).max(0),
        Err(_) => i64::MAX,
    };
    [last.tomorrow(), Ok(last), last.yesterday()]
        .into_iter()
        .flatten()
        .min_by_key(distance)
        .unwrap_or(last)
}

fn in_zone(time: DateTime, zone: &TimeZone) -> Result<i64, String> {
    zone.to_ambiguous_timestamp(time).unambiguous().map(nanoseconds).map_err(|_| {
        format!("the clocks changed at {time}, so it is ambiguous; give the date and an offset, such as +01:00")
    })
}

pub fn nanoseconds(instant: Timestamp) -> i64 {
    instant.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

pub fn zoned(ns: i64, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_nanosecond(ns.into())
        .expect("every i64 is within jiff's range")
        .to_zoned_datetime(zone.clone())
}

/// To the microsecond, in UTC.
pub fn rfc_3339(ns: i64) -> String {
    zoned(ns, &TimeZone::UTC).strftime("%FT%T%.6fZ").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> i64 {
        nanoseconds(text.parse().unwrap())
    }

    fn parse(
        since: Option<&str>,
        until: Option<&str>,
        start: &str,
        end: &str,
    ) -> Result<Period, TimeError> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        Period::parse(since, until, Period { start_ns: at(start), end_ns: at(end) }, &berlin)
    }

    fn since(text: &str) -> Result<i64, TimeError> {
        parse(Some(text), None, "2026-12-25T13:00:00Z", "2026-12-25T13:15:00Z")
            .map(|period| period.start_ns)
    }

    #[test]
    fn every_spelling_of_one_moment() {
        for text in [
            "10m",
            "-10m",
            "10 minutes ago",
            "600s",
            " 14:05 ",
            "14:05:00",
            "14:05:00,000",
            "13:05 UTC",
            "13:05Z",
            "2026-12-25 14:05",
            "2026-12-25T14:05:00",
            "2026-12-25T13:05:00Z",
            "2026-12-25t13:05:00z",
            "2026-12-25 13:05:00.000 UTC",
            "2026-12-25T08:05:00-05:00",
            "2026-12-25 14:05:00 +0100",
        ] {
            assert_eq!(since(text).unwrap(), at("2026-12-25T13:05:00Z"), "{text}");
        }
        assert_eq!(since("9:05").unwrap(), at("2026-12-25T08:05:00Z"));
        assert_eq!(since("2026-12-25").unwrap(), at("2026-12-24T23:00:00Z"));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in
            ["", "10", "20261225", "25:00", "12/25/2026", "14:05+05:00", "2:05 pm", "yesterday"]
        {
            assert!(
                since(text).unwrap_err().to_string().contains("expected a time such as"),
                "{text}"
            );
        }
        let error =
            parse(Some("02:30"), None, "2026-10-25T00:00:00Z", "2026-10-25T02:00:00Z").unwrap_err();
        assert!(error.to_string().contains("ambiguous"), "{error}");
        let error = parse(Some("1m"), Some("5m"), "2026-12-25T13:00:00Z", "2026-12-25T13:15:00Z")
            .unwrap_err();
        assert!(error.to_string().contains("is not before --until"), "{error}");
    }

    #[test]
    fn a_time_of_day_finds_its_side_of_midnight() {
        let period =
            parse(Some("23:58"), Some("00:30"), "2026-12-24T22:50:00Z", "2026-12-24T23:10:00Z")
                .unwrap();
        assert_eq!(
            period,
            Period { start_ns: at("2026-12-24T22:58:00Z"), end_ns: at("2026-12-24T23:30:00Z") }
        );
    }
}
