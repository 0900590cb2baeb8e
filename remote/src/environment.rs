//! The part of a process's environment that says how to reach S3.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use object_store::aws::AmazonS3ConfigKey as Key;

/// The `AWS_*` variables, and the home folder that holds `.aws`. The default has neither.
#[derive(Clone, Default)]
pub struct AwsEnvironment {
    /// In the given order: of two variables for one setting, the later counts.
    variables: Vec<(String, OsString)>,
    home: Option<PathBuf>,
}

impl AwsEnvironment {
    /// A command passes `env::vars_os()` and `env::home_dir()`.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        home: Option<PathBuf>,
    ) -> Self {
        let variables = variables
            .into_iter()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .filter(|(name, _)| name.starts_with("AWS_"));
        Self { variables: variables.collect(), home }
    }

    /// An empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.variables.iter().find(|(known, _)| known == name)?;
        (!value.is_empty()).then_some(value)
    }

    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    /// The variables that object_store knows, read as its `from_env` reads them.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (Key, &str)> {
        self.variables.iter().filter_map(|(name, value)| {
            Some((name.to_ascii_lowercase().parse().ok()?, value.to_str()?))
        })
    }
}

/// Leaves out the values, as some are secrets.
impl fmt::Debug for AwsEnvironment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.variables.iter().map(|(name, _)| name)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_aws_variables_are_settings_and_no_value_is_shown() {
        let variables =
            [("AWS_SECRET_ACCESS_KEY", "hush"), ("AWS_UNKNOWN", "a"), ("REGION", "elsewhere")];
        let environment =
            AwsEnvironment::new(variables.map(|(name, value)| (name.into(), value.into())), None);
        assert_eq!(environment.settings().collect::<Vec<_>>(), [(Key::SecretAccessKey, "hush")]);
        assert!(!format!("{environment:?}").contains("hush"));
    }
}
