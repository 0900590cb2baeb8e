//! A filter that matches nothing, and why.

use std::fmt;

use crate::time::Moment;

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    /// As it would be typed: `--comm postgress`.
    pub filter: String,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// With the nearest values that the recording has.
    Nowhere {
        nearest: Vec<String>,
    },
    OutsidePeriod {
        first: Moment,
        last: Moment,
    },
    OnOtherHosts(Vec<String>),
    IsThreadOf {
        pid: i64,
    },
    /// Each of several filters matches something.
    NotTogether,
}

impl fmt::Display for Miss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} matches nothing", self.filter)?;
        match &self.reason {
            Reason::Nowhere { nearest } if nearest.is_empty() => {
                out.write_str(" in the recording, which has no such names at all")
            }
            Reason::Nowhere { nearest } => {
                write!(out, " in the recording; nearest: {}", nearest.join(", "))
            }
            Reason::OutsidePeriod { first, last } => write!(
                out,
                " in the chosen period, only outside it: first at {first} and last at {last}"
            ),
            Reason::OnOtherHosts(hosts) => {
                write!(out, " on the chosen hosts, only on {}", hosts.join(", "))
            }
            Reason::IsThreadOf { pid } => write!(out, ": it is a thread of --pid {pid}"),
            Reason::NotTogether => out.write_str(" in the recording, though each alone does"),
        }
    }
}
