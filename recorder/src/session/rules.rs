//! The rules that take a snapshot.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Error,
    Stuck,
    Latency,
    Vfs,
    Throttle,
    Pressure,
    Stall,
    Departure,
    Full,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Error,
        Self::Stuck,
        Self::Latency,
        Self::Vfs,
        Self::Throttle,
        Self::Pressure,
        Self::Stall,
        Self::Departure,
        Self::Full,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// Removes all the rules before it.
    None,
    Off(Kind),
    /// The limit is in nanoseconds, or for pressure in percent. The text is what a trigger's
    /// row calls the rule.
    On {
        kind: Kind,
        limit: i64,
        text: String,
    },
}

impl Rule {
    /// Those that are in force unless another removes or replaces them.
    pub fn defaults() -> [Self; 6] {
        [
            (Kind::Error, 0, "error"),
            (Kind::Latency, 1_000_000_000, "latency=1s"),
            (Kind::Stuck, 5_000_000_000, "stuck=5s"),
            (Kind::Stall, 1_000_000_000, "stall=1s"),
            (Kind::Departure, 0, "departure"),
            (Kind::Full, 0, "full"),
        ]
        .map(|(kind, limit, text)| Self::On { kind, limit, text: text.into() })
    }
}

pub struct TriggerOptions {
    /// They are applied in order, after the defaults.
    pub rules: Vec<Rule>,
    /// How far a snapshot reaches back from the start of what fired.
    pub before: Duration,
    /// How long it goes on afterwards.
    pub after: Duration,
    /// How long a rule rests after it has fired.
    pub cooldown: Duration,
}
