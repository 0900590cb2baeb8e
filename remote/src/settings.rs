//! Chooses the endpoint and the identity. Where the one that is asked for cannot be had,
//! object_store would go on to the instance's role, so that is refused here.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use crate::environment::AwsEnvironment;
use crate::profile::Profile;

/// Variables that give an identity only together.
const WEB_IDENTITY: [&str; 2] = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"];
const POD_IDENTITY: [&str; 2] =
    ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"];
const TASK_IDENTITY: [&str; 1] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];

/// The environment's, and then the profile's.
pub fn settings(environment: &AwsEnvironment) -> Result<AmazonS3Builder, String> {
    let set =
        |builder: AmazonS3Builder, (key, value): (Key, String)| builder.with_config(key, value);
    let variables = environment.settings().map(|(key, value)| (key, value.to_owned()));
    let mut builder = variables.fold(AmazonS3Builder::new(), set);

    let profile = Profile::read(environment)?;
    let metadata = environment.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|endpoint| {
        (Key::MetadataEndpoint, endpoint.to_string_lossy().trim_end_matches('/').to_owned())
    });
    for (key, value) in profile.place().chain(metadata) {
        if builder.get_config_value(&key).is_none() {
            builder = builder.with_config(key, value);
        }
    }
    let endpoints = [Key::Endpoint, Key::S3Endpoint].map(|key| builder.get_config_value(&key));
    if endpoints.iter().flatten().any(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }

    let has_keys = builder.get_config_value(&Key::AccessKeyId).is_some();
    if has_keys || is_on(environment, "AWS_SKIP_SIGNATURE") {
        return Ok(builder);
    }
    match profile.keys()? {
        Some(keys) => Ok(keys.into_iter().fold(builder, set)),
        None => check_role(environment).map(|()| builder),
    }
}

/// In the order in which object_store tries them.
fn check_role(environment: &AwsEnvironment) -> Result<(), String> {
    for variables in [&WEB_IDENTITY[..], &TASK_IDENTITY, &POD_IDENTITY] {
        let (given, absent): (Vec<&str>, Vec<&str>) =
            variables.iter().partition(|name| environment.variable(name).is_some());
        match (given.first(), absent.first()) {
            (Some(_), None) => return Ok(()),
            (Some(given), Some(absent)) => {
                return Err(format!(
                    "{given} is supported only with {absent}. Set that too, or put credentials in \
                     the environment first: eval \"$(aws configure export-credentials --format env)\""
                ));
            }
            (None, _) => {}
        }
    }
    if is_on(environment, "AWS_EC2_METADATA_DISABLED") {
        return Err("there are no credentials, and AWS_EC2_METADATA_DISABLED rules out the \
                    instance's role; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            .into());
    }
    Ok(())
}

/// As object_store reads a switch.
fn is_on(environment: &AwsEnvironment, name: &str) -> bool {
    environment.variable(name).is_some_and(|value| {
        ["true", "1", "on", "yes", "y"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No client is made of these.
    fn settings_of(variables: &[(&str, &str)]) -> Result<AmazonS3Builder, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        settings(&AwsEnvironment::new(variables, None))
    }

    #[test]
    fn the_roles_of_pods_tasks_and_instances_need_no_profile() {
        for names in [&WEB_IDENTITY[..], &TASK_IDENTITY, &POD_IDENTITY, &[]] {
            let variables = Vec::from_iter(names.iter().map(|&name| (name, "x")));
            assert_eq!(settings_of(&variables).err(), None);
        }
        let endpoint = [("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1/")];
        let found = settings_of(&endpoint).unwrap().get_config_value(&Key::MetadataEndpoint);
        assert_eq!(found.unwrap(), "http://127.0.0.1:1");
    }

    #[test]
    fn a_profile_s_services_section_gives_the_endpoint() {
        let config = tempfile::NamedTempFile::new().unwrap();
        let text = "[default]\nservices = own\nendpoint_url = http://127.0.0.1:1\n\
                    [services own]\nsts =\n  endpoint_url = http://127.0.0.1:2\n\
                    s3 =\n  endpoint_url = http://127.0.0.1:3\n";
        std::fs::write(&config, text).unwrap();
        let found = settings_of(&[("AWS_CONFIG_FILE", config.path().to_str().unwrap())]).unwrap();
        assert_eq!(found.get_config_value(&Key::Endpoint).unwrap(), "http://127.0.0.1:3");
    }
}
