//! Lengths of time and sizes, as people type them.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::kernel::ring_size;

const MIN_ROTATE: Duration = Duration::from_millis(100);

/// A bare number is seconds.
pub fn length_of_time(text: &str) -> Option<Duration> {
    match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) if could_be_months(text) => None,
        Err(_) => text.trim().to_lowercase().parse::<Span>().ok().and_then(|span| {
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        }),
    }
}

/// To systemd, `1M` is a month. Taken as a minute, it would quietly delete what was to be kept.
fn could_be_months(text: &str) -> bool {
    text.trim().strip_suffix('M').is_some_and(|number| number.trim().parse::<f64>().is_ok())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    if could_be_months(text) {
        return Err("M could mean minutes or months; write m for minutes, or d for days".into());
    }
    length_of_time(text)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a length of time above zero, such as 500ms, 30s or 1h30m".into())
}

/// A bare number could be meant in any unit, and in seconds it would quietly keep nothing.
pub fn threshold(text: &str) -> Result<Duration, String> {
    length_of_time(text)
        .filter(|length| length.is_zero() || text.trim().parse::<f64>().is_err())
        .filter(|length| i64::try_from(length.as_nanos()).is_ok())
        .ok_or_else(|| "expected 0, or a length of time with its unit, such as 100us or 5ms".into())
}

pub fn rotation(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|&period| period >= MIN_ROTATE)
        .ok_or_else(|| format!("the shortest rotation is {MIN_ROTATE:?}"))
}

/// K, M and G are powers of 1024, as for dd and fio; KB, MB and GB are powers of 1000.
pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let is_bare_prefix = text.ends_with(|last: char| "KMGTkmgt".contains(last));
    let size =
        format!("{text}{}", if is_bare_prefix { "iB" } else { "" }).parse::<bytesize::ByteSize>();
    size.ok()
        .map(|size| size.as_u64())
        .filter(|&bytes| bytes > 0)
        .ok_or_else(|| "expected a size above zero, such as 512K, 64MiB or 1GB".into())
}

pub fn buffer_size(text: &str) -> Result<u64, String> {
    Some(size(text)?)
        .filter(|&bytes| bytes <= ring_size::MAX_BYTES)
        .ok_or_else(|| "the largest buffer is 2 GiB".into())
}

/// `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percent(pub Option<f64>);

pub fn budget(text: &str) -> Result<Percent, String> {
    let text = text.trim();
    match text.strip_suffix('%').unwrap_or(text).trim_end().parse() {
        _ if text.eq_ignore_ascii_case("off") => Ok(Percent(None)),
        Ok(percent) if percent > 0.0 && percent <= 100.0 => Ok(Percent(Some(percent))),
        _ => Err("expected off, or a percentage above 0 and up to 100, such as 5% or 0.5%".into()),
    }
}

/// Only the scheme is the same in any letter case.
pub fn url(text: &str) -> Result<String, String> {
    Ok(match text.trim().split_once("://") {
        Some((scheme, rest)) => format!("{}://{rest}", scheme.to_lowercase()),
        None => text.to_owned(),
    })
}

pub fn webhook(text: &str) -> Result<reqwest::Url, String> {
    let url = reqwest::Url::parse(text.trim()).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "expected a URL that begins with https:// or http://".into())
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    address_like(text, 7447)
}

pub fn metrics_address(text: &str) -> Result<SocketAddr, String> {
    address_like(text, 7448)
}

fn address_like(text: &str, port: u16) -> Result<SocketAddr, String> {
    let found = text.trim().to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or_else(|| {
        format!("expected an address and a port, such as 127.0.0.1:{port} or [::]:{port}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_as_people_type_them() {
        for (text, millis) in [
            ("30", 30_000),
            ("0.5", 500),
            ("1h30m", 5_400_000),
            (" 2 min", 120_000),
            ("1d", 86_400_000),
            ("1H30M", 5_400_000),
            ("2 Minutes", 120_000),
            ("500MS", 500),
            ("PT1M", 60_000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "0", "-5s", "soon", "nan", "1 month", "1M", "6 M"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_threshold_needs_a_unit_unless_it_is_zero() {
        for (text, micros) in
            [("0", 0), ("0ms", 0), ("100us", 100), ("100µs", 100), ("1.5ms", 1500)]
        {
            assert_eq!(threshold(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        for text in ["", "5", "-1ms", "fast", "400000d"] {
            assert!(threshold(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_budget_is_a_percentage_or_off() {
        for (text, percent) in [("5", 5.0), ("0.5%", 0.5), (" 2 % ", 2.0), ("100%", 100.0)] {
            assert_eq!(budget(text), Ok(Percent(Some(percent))), "{text}");
        }
        assert_eq!(budget("OFF"), Ok(Percent(None)));
        for text in ["", "%", "0", "-1", "101", "nan", "inf", "5%%", "2,5", "some"] {
            assert!(budget(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_as_people_type_them() {
        for (text, bytes) in [
            ("4096", 4096),
            ("64M", 64 << 20),
            ("64m", 64 << 20),
            ("1.5 GiB", 3 << 29),
            ("2MB", 2_000_000),
            ("64mib", 64 << 20),
            ("64 MIB", 64 << 20),
            ("64Mi", 64 << 20),
        ] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "-1M", "lots"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
