//! blkparse's `-a` and `-A`.

use std::str::FromStr;

use super::event_row::EventRow;
use crate::error::SyntaxError;
use crate::trace::category;

const NAMES: [(&str, u32); 17] = [
    ("ahead", category::AHEAD),
    ("barrier", category::FLUSH),
    ("complete", category::COMPLETE),
    ("discard", category::DISCARD),
    ("drv_data", category::DRIVER_DATA),
    ("flush", category::FLUSH),
    ("fs", category::FS),
    ("fua", category::FUA),
    ("issue", category::ISSUE),
    ("meta", category::META),
    ("notify", category::NOTIFY),
    ("pc", category::PASSTHROUGH),
    ("queue", category::QUEUE),
    ("read", category::READ),
    ("requeue", category::REQUEUE),
    ("sync", category::SYNC),
    ("write", category::WRITE),
];

/// Keeps the events that are in any of its categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionMask(u32);

impl ActionMask {
    pub const ALL: Self = Self(0xffff);

    pub fn matches(self, row: &EventRow) -> bool {
        row.categories() & self.0 != 0
    }
}

/// Names, or hexadecimal numbers, separated by commas.
impl FromStr for ActionMask {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        text.split(',').map(|word| parse_word(word.trim()).map(Self)).collect()
    }
}

/// The union, as of a repeated `-a`. With none, every event is kept.
impl FromIterator<Self> for ActionMask {
    fn from_iter<I: IntoIterator<Item = Self>>(masks: I) -> Self {
        masks.into_iter().reduce(|all, one| Self(all.0 | one.0)).unwrap_or(Self::ALL)
    }
}

fn parse_word(word: &str) -> Result<u32, SyntaxError> {
    let lower = word.to_ascii_lowercase();
    if lower.starts_with(|letter: char| letter.is_ascii_digit()) {
        let number = u16::from_str_radix(lower.trim_start_matches("0x"), 16).ok();
        let number = number.filter(|&number| number != 0).map(u32::from);
        return number.ok_or_else(|| SyntaxError::MaskNumber(word.escape_debug().to_string()));
    }
    let wanted = lower.trim_start_matches("blk_tc_");
    let found = NAMES.iter().find(|(name, _)| *name == wanted);
    found.map(|&(_, bit)| bit).ok_or_else(|| SyntaxError::MaskName {
        name: format!("{word:?}"),
        known: NAMES.map(|(name, _)| name).join(", "),
    })
}
