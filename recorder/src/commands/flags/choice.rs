//! One of a few words, as people type it.

use std::ffi::OsStr;

use clap::builder::{EnumValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, Command, ValueEnum};

/// Takes any letter case, and spaces around the word.
#[derive(Clone)]
pub struct Choice<E: ValueEnum + Send + Sync + 'static>(EnumValueParser<E>);

pub fn choice<E: ValueEnum + Send + Sync + 'static>() -> Choice<E> {
    Choice(EnumValueParser::new())
}

impl<E: ValueEnum + Send + Sync + 'static> TypedValueParser for Choice<E> {
    type Value = E;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        text: &OsStr,
    ) -> Result<E, clap::Error> {
        E::from_str(text.to_string_lossy().trim(), true)
            .or_else(|_| self.0.parse_ref(command, flag, text))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}
