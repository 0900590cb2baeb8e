//! Deals the tests that do not all fit in a run into turns, and picks this run's.

use std::fmt;
use std::process::Command;

use crate::programs::text;

const VARIABLE: &str = "IOREC_TURN";

pub(crate) struct Rotation {
    turns: usize,
    /// Its remainder by `turns` is the turn. With none, every turn is run.
    number: Option<usize>,
}

impl Rotation {
    pub fn new(tests: usize, most_in_a_turn: usize, number: Option<usize>) -> Self {
        Self { turns: tests.div_ceil(most_in_a_turn).max(1), number }
    }

    /// Whether this run has the test at this index among those that take turns.
    pub fn includes(&self, index: usize) -> bool {
        self.number.is_none_or(|number| index % self.turns == number % self.turns)
    }
}

impl fmt::Display for Rotation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.number {
            Some(number) if self.turns > 1 => write!(
                formatter,
                "This is one of {} turns, and the tests shown as ignored are NOT RUN. \
                 {VARIABLE}={} repeats it, and {VARIABLE}=all runs every turn.",
                self.turns,
                number % self.turns
            ),
            _ => formatter.write_str("The rotation leaves no test out of this run."),
        }
    }
}

/// The variable's number, or else one that the last commit's tree decides. Outside a checkout there
/// is none.
pub(crate) fn number_of_this_run() -> Option<usize> {
    match std::env::var(VARIABLE).ok().filter(|value| !value.is_empty()).as_deref() {
        Some("all") => None,
        Some(number) => {
            Some(number.parse().unwrap_or_else(|_| panic!("{VARIABLE} must be a number or `all`")))
        }
        None => {
            let arguments = ["-C", env!("CARGO_MANIFEST_DIR"), "rev-parse", "HEAD^{tree}"];
            number_of_tree(&text(&Command::new("git").args(arguments).output().ok()?.stdout))
        }
    }
}

fn number_of_tree(hash: &str) -> Option<usize> {
    usize::from_str_radix(hash.get(..8)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::{Rotation, number_of_tree};

    fn turn(tests: usize, most: usize, number: Option<usize>) -> Vec<usize> {
        let rotation = Rotation::new(tests, most, number);
        (0..tests).filter(|&index| rotation.includes(index)).collect()
    }

    #[test]
    fn the_turns_are_even_and_have_each_test_once() {
        let turns = [0, 1, 2, 3].map(|number| turn(7, 3, Some(number)));
        assert_eq!(turns, [vec![0, 3, 6], vec![1, 4], vec![2, 5], vec![0, 3, 6]]);
    }

    #[test]
    fn all_run_if_they_fit_or_no_turn_is_chosen() {
        assert_eq!(turn(3, 3, Some(17)), [0, 1, 2]);
        assert_eq!(turn(3, 1, None), [0, 1, 2]);
    }

    #[test]
    fn a_run_that_leaves_tests_out_says_how_to_repeat_it() {
        let notice = Rotation::new(7, 3, Some(17)).to_string();
        assert!(notice.contains("NOT RUN") && notice.contains("IOREC_TURN=2 "), "{notice}");
        assert!(!Rotation::new(0, 3, Some(17)).to_string().contains("NOT RUN"));
    }

    #[test]
    fn a_tree_gives_a_number_and_an_error_gives_none() {
        assert_eq!(number_of_tree("000001ff2b7e151628aed2a6abf7158809cf4f3c\n"), Some(511));
        assert_eq!([number_of_tree(""), number_of_tree("HEAD^{tree}\n")], [None, None]);
    }
}
