//! The static keys, region and endpoint of an AWS profile. object_store reads no profiles.

use std::io;
use std::path::{Path, PathBuf};

use object_store::aws::AmazonS3ConfigKey as Key;

use crate::config_file::{Section, section};
use crate::environment::AwsEnvironment;

/// Each file's variable and usual place. The first takes precedence.
const FILES: [(&str, &str); 2] =
    [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")];
const KEYS: [(&str, Key); 3] = [
    ("aws_access_key_id", Key::AccessKeyId),
    ("aws_secret_access_key", Key::SecretAccessKey),
    ("aws_session_token", Key::Token),
];
/// The sources of credentials that AWS's own tools prefer to any keys in the profile, and then
/// those that they prefer only to the keys in the config file.
const BEFORE_ALL_KEYS: [&str; 5] =
    ["role_arn", "web_identity_token_file", "sso_session", "sso_start_url", "sso_role_name"];
const BEFORE_CONFIG_KEYS: [&str; 2] = ["login_session", "credential_process"];

struct File {
    path: PathBuf,
    text: io::Result<String>,
    /// The variable that names it, if one does.
    variable: Option<&'static str>,
    /// The profile's part of it.
    section: Option<Section>,
}

impl File {
    fn get(&self, key: &str) -> Option<&str> {
        Some(self.section.as_ref()?.get(key)?)
    }

    fn keys(&self) -> Option<Vec<(Key, String)>> {
        self.get("aws_access_key_id").or(self.get("aws_secret_access_key"))?;
        Some(KEYS.iter().filter_map(|&(name, key)| Some((key, self.get(name)?.into()))).collect())
    }
}

pub struct Profile {
    name: String,
    files: [File; 2],
}

impl Profile {
    /// One that the environment names must exist.
    pub fn read(environment: &AwsEnvironment) -> Result<Self, String> {
        let chosen = ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]
            .into_iter()
            .find_map(|variable| Some((variable, environment.variable(variable)?)));
        let name = chosen.map_or("default".into(), |(_, name)| name.to_string_lossy().into_owned());
        let files = FILES.map(|(variable, usual)| {
            let named = environment.variable(variable).map(PathBuf::from);
            let variable = named.is_some().then_some(variable);
            let path = named.or_else(|| environment.in_home(usual));
            let text = path.as_ref().map_or(Ok(String::new()), std::fs::read_to_string);
            let section = text.as_ref().ok().and_then(|text| section(text, "profile", &name));
            File {
                path: path.unwrap_or_else(|| Path::new("~").join(usual)),
                text,
                variable,
                section,
            }
        });
        let profile = Self { name, files };
        match chosen {
            Some((variable, name)) if profile.files.iter().all(|file| file.section.is_none()) => {
                profile.check_readable()?;
                let [first, second] = profile.files.each_ref().map(|file| file.path.display());
                Err(format!(
                    "{variable} is {name:?}, but {first} and {second} have no such profile"
                ))
            }
            _ => Ok(profile),
        }
    }

    /// Its region and endpoint.
    pub fn place(&self) -> impl Iterator<Item = (Key, String)> {
        let of_services = self.find("services").and_then(|(_, name)| {
            let services = |file: &File| section(file.text.as_ref().ok()?, "services", name);
            self.files.iter().find_map(services)?.remove("s3.endpoint_url")
        });
        let own = |key| self.find(key).map(|(_, value)| value.to_owned());
        let endpoint = of_services.or(own("endpoint_url")).or(own("s3.endpoint_url"));
        [(Key::Region, own("region")), (Key::Endpoint, endpoint)]
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
    }

    /// `None` if it leaves the identity to the pod or the instance.
    pub fn keys(&self) -> Result<Option<Vec<(Key, String)>>, String> {
        let [credentials, config] = &self.files;
        self.refuse_any(&BEFORE_ALL_KEYS)?;
        if let Some(keys) = credentials.keys() {
            return Ok(Some(keys));
        }
        self.refuse_any(&BEFORE_CONFIG_KEYS)?;
        config.keys().map_or_else(|| self.check_readable().map(|()| None), |keys| Ok(Some(keys)))
    }

    fn find(&self, key: &str) -> Option<(&File, &str)> {
        self.files.iter().find_map(|file| Some((file, file.get(key)?)))
    }

    fn refuse_any(&self, sources: &[&str]) -> Result<(), String> {
        let found = sources.iter().find_map(|key| Some((key, self.find(key)?.0)));
        let Some((key, file)) = found else { return Ok(()) };
        let (name, word) = (&self.name, self.name.replace('\'', r"'\''"));
        Err(format!(
            "AWS profile {name:?} in {} uses {key}, and only a profile's static keys are supported. \
             Put its credentials in the environment first: \
             eval \"$(aws configure export-credentials --profile '{word}' --format env)\"",
            file.path.display()
        ))
    }

    /// A file that is there, or was asked for, could hold the identity that is meant.
    fn check_readable(&self) -> Result<(), String> {
        self.files.iter().try_for_each(|file| match (&file.text, file.variable) {
            (Err(error), Some(variable)) => {
                Err(format!("cannot read {}, which {variable} names: {error}", file.path.display()))
            }
            (Err(error), None) if file.path.exists() => {
                Err(format!("cannot read {}: {error}", file.path.display()))
            }
            _ => Ok(()),
        })
    }
}
