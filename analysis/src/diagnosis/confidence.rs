//! How sure a finding is.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Something that it rests on is missing, or it names no cause.
    Low,
    /// The cause or the culprit is inferred, and another could look the same.
    Medium,
    /// The kernel itself shows the cause, or two kinds of evidence agree.
    High,
}

impl Confidence {
    /// High if the condition holds, and otherwise medium.
    pub fn high_if(condition: bool) -> Self {
        if condition { Self::High } else { Self::Medium }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}
