//! The static keys, region and endpoint of an AWS profile. object_store reads no profiles.

use std::ffi::OsStr;
use std::path::PathBuf;

use object_store::aws::AmazonS3ConfigKey as Key;

use crate::environment::AwsEnvironment;

const KEYS: [(&str, Key); 5] = [
    ("aws_access_key_id", Key::AccessKeyId),
    ("aws_secret_access_key", Key::SecretAccessKey),
    ("aws_session_token", Key::Token),
    ("region", Key::Region),
    ("endpoint_url", Key::Endpoint),
];

/// Those that take precedence come first.
pub fn settings(environment: &AwsEnvironment) -> Result<Vec<(Key, String)>, String> {
    let chosen =
        environment.variable("AWS_PROFILE").and_then(OsStr::to_str).filter(|name| !name.is_empty());
    let files =
        [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")];
    let paths = files.into_iter().filter_map(|(variable, usual)| {
        environment.variable(variable).map(PathBuf::from).or_else(|| environment.in_home(usual))
    });
    let texts = paths.filter_map(|path| std::fs::read_to_string(path).ok());
    let found: Vec<_> =
        texts.flat_map(|text| section(&text, chosen.unwrap_or("default"))).collect();
    match chosen {
        Some(name) if found.is_empty() => {
            Err(format!("AWS profile {name:?} has no keys, region or endpoint"))
        }
        _ => Ok(found),
    }
}

fn section(text: &str, profile: &str) -> Vec<(Key, String)> {
    let is_heading = |line: &str| {
        let name = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map(str::trim);
        name.is_some_and(|name| name.strip_prefix("profile ").unwrap_or(name).trim() == profile)
    };
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let body = lines
        .skip_while(|line| !is_heading(line))
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let setting = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let (_, key) = KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))?;
        Some((*key, value.trim().to_owned()))
    };
    body.filter_map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_profile_counts() {
        let text = "\u{feff}[default]\r\nregion=a\r\n# region = b\r\n[profile ops]\r\n region = c=d \r\noutput = json";
        assert_eq!(section(text, "default"), [(Key::Region, "a".to_owned())]);
        assert_eq!(section(text, "ops"), [(Key::Region, "c=d".to_owned())]);
        assert_eq!(section(text, "other"), []);
    }
}
