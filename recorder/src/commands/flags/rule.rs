//! The rules of `--snapshot-on`, as people type them.

use super::values::threshold;
use crate::host::clock::nanoseconds;
use crate::session::rules::{Kind, Rule};

const FORMS: &str = "expected stall=T, latency=T, vfs=T, throttle=T, stuck=T, pressure=N%, departure, error, full, KIND=off or none, such as latency=200ms";

pub fn rule(text: &str) -> Result<Rule, String> {
    let text = text.trim().to_lowercase();
    let (name, value) = text
        .split_once(['=', '>', ':'])
        .map_or((&*text, ""), |(name, value)| (name.trim(), value.trim()));
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
    let (kind, limit) = match (kind, value) {
        (None, "") if name == "none" => return Ok(Rule::None),
        (Some(kind), "off") => return Ok(Rule::Off(kind)),
        (Some(kind @ (Kind::Error | Kind::Departure | Kind::Full)), "") => {
            return Ok(Rule::On { kind, limit: 0, text });
        }
        (Some(Kind::Pressure), _) => (
            Kind::Pressure,
            value
                .trim_end_matches(['%', ' '])
                .parse()
                .ok()
                .filter(|percent| (1..100).contains(percent)),
        ),
        (Some(Kind::Error | Kind::Departure | Kind::Full) | None, _) => return Err(FORMS.into()),
        (Some(kind), _) => {
            (kind, threshold(value).ok().filter(|limit| !limit.is_zero()).map(nanoseconds))
        }
    };
    Ok(Rule::On { kind, limit: limit.ok_or(FORMS)?, text: format!("{name}={value}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_default_is_what_its_text_says() {
        let typed = ["error", "latency=1s", "stuck=5s", "stall=1s", "departure", "full"]
            .map(|text| rule(text).unwrap());
        assert_eq!(typed, Rule::defaults());
    }

    #[test]
    fn rules_as_people_type_them() {
        for text in ["latency=200ms", "Latency > 200ms", " latency:200ms"] {
            let expected =
                Rule::On { kind: Kind::Latency, limit: 200_000_000, text: "latency=200ms".into() };
            assert_eq!(rule(text), Ok(expected));
        }
        assert!(matches!(rule("Pressure = 40 %"), Ok(Rule::On { limit: 40, .. })));
        assert_eq!(rule("stuck=off"), Ok(Rule::Off(Kind::Stuck)));
        for text in [
            "",
            "latency",
            "latency=5",
            "latency=0",
            "error=1s",
            "pressure=100%",
            "disk=1s",
            "none=1s",
        ] {
            assert!(rule(text).is_err(), "{text}");
        }
    }
}
