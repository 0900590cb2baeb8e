//! The environment variables that stand beside the flags.

use std::path::Path;

use iorec_remote::AwsEnvironment;

use crate::token::TokenSource;

const TOKEN: &str = "IOREC_TOKEN";

/// A file comes before the variable.
pub fn token_source(file: Option<&Path>) -> Option<TokenSource> {
    file.map(|file| TokenSource::File(file.to_owned())).or_else(|| {
        let value = std::env::var_os(TOKEN)?.to_string_lossy().into_owned();
        Some(TokenSource::Variable { name: TOKEN, value })
    })
}

pub fn aws_environment() -> AwsEnvironment {
    AwsEnvironment::new(std::env::vars_os(), std::env::home_dir())
}

/// The group of the user who ran sudo, who will want to query the recording.
pub fn sudo_group() -> Option<u32> {
    std::env::var("SUDO_GID").ok()?.parse().ok()
}
