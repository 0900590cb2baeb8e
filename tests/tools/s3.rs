//! ioquery against a mock of S3. tests/scenarios/uploads.sh has a real server, but only one region.

use std::fs;
use std::path::Path;

use iorec_tests::{ioquery, output_of, text};
use tempfile::TempDir;

use crate::mock_s3::MockS3;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed");
const COUNT: &str = "SELECT count(*), sum(block_rows) FROM segments";

/// It holds the sample under `fleet/db1`.
fn bucket_in(region: &'static str) -> MockS3 {
    let s3 = MockS3::start(region);
    for file in fs::read_dir(Path::new(SAMPLE).join("2026-12-25T07")).unwrap().map(Result::unwrap) {
        let key = format!("fleet/db1/{}", file.file_name().display());
        s3.bucket().objects.insert(key, fs::read(file.path()).unwrap());
    }
    s3
}

/// Returns the warnings.
#[track_caller]
fn assert_holds_sample(s3: &MockS3, url: &str, variables: &[(&str, &str)]) -> String {
    let output = s3.ioquery().args(["sql", url, COUNT]).envs(variables.to_vec()).output().unwrap();
    let expected = output_of(ioquery().args(["sql", SAMPLE, COUNT]));
    assert_eq!(text(&output.stdout), expected, "{}", text(&output.stderr));
    text(&output.stderr)
}

#[test]
fn queries_and_exports_find_the_bucket_s_region() {
    let s3 = bucket_in("eu-west-1");
    assert_holds_sample(&s3, "s3://evidence/fleet", &[]);
    assert_holds_sample(&s3, "s3://evidence/fleet", &[("AWS_REGION", "us-west-2")]);
    output_of(s3.ioquery().args(["export", SAMPLE, "--out", "s3://evidence/tables"]));
    assert_holds_sample(&s3, "s3://evidence/tables", &[]);
    assert_eq!(Vec::from_iter(&s3.bucket().signers), ["instance"]);
}

#[test]
fn foreign_keys_are_passed_over_and_a_segment_among_them_is_reported() {
    let s3 = bucket_in("us-east-1");
    let foreign = ["a//b", "a/../b.parquet", "a/./b", "a/\u{1}", "a/", "a/<Contents>&", "z//"];
    s3.bucket().objects.extend(foreign.map(|key| (format!("fleet/{key}"), Vec::new())));
    assert_eq!(assert_holds_sample(&s3, "s3://evidence/fleet", &[]), "");

    let marker = "fleet//db2/20261225T074642.557Z_20261225T074645.609Z_0123456789abcdef_00000000.segment.parquet";
    s3.bucket().objects.insert(marker.into(), Vec::new());
    let warnings = assert_holds_sample(&s3, "s3://evidence/fleet", &[]);
    assert!(warnings.contains(&format!("skipping a file: the key {marker} has")), "{warnings}");
}

/// The access key that signs with these files and variables, or the error if none does.
fn identity(
    credentials: &[u8],
    config: &str,
    variables: &[(&str, &str)],
) -> Result<String, String> {
    let (s3, home) = (MockS3::start("us-east-1"), TempDir::new().unwrap());
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
    fs::write(home.path().join(".aws/config"), config).unwrap();
    let mut command = s3.ioquery();
    command.args(["info", "s3://evidence"]).env("HOME", home.path()).envs(variables.to_vec());
    let output = command.output().unwrap();
    s3.bucket().signers.pop_first().ok_or(text(&output.stderr))
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, words: &[&str]) {
    let is_said = |error: &String| words.iter().all(|words| error.contains(words));
    assert!(outcome.as_ref().is_err_and(is_said), "{words:?}: {outcome:?}");
}

const OPS: (&str, &str) = ("AWS_PROFILE", "ops");
const OPS_KEYS: &[u8] = b"[ops]\naws_access_key_id = static\naws_secret_access_key = s\n";

#[test]
fn a_profile_without_static_keys_is_refused_with_a_command_that_works_instead() {
    let exported = [OPS, ("AWS_ACCESS_KEY_ID", "exported"), ("AWS_SECRET_ACCESS_KEY", "s")];
    for key in ["role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"] {
        let config =
            format!("[default]\n{key} = x\n[profile ops]\nregion = us-east-1\n{key} = x\n");
        let command = "aws configure export-credentials --profile 'ops' --format env";
        assert_refused(identity(b"", &config, &[OPS]), &["\"ops\"", key, command]);
        assert_refused(identity(b"", &config, &[]), &["\"default\"", key]);
        assert_eq!(
            identity(b"", &format!("[profile ops]\n{key} = x"), &exported).unwrap(),
            "exported"
        );
    }
    // These keys are only the means to assume the role. Over a process they take precedence.
    let role = "[profile ops]\nrole_arn = x\nsource_profile = ops";
    assert_refused(identity(OPS_KEYS, role, &[OPS]), &["role_arn"]);
    assert_eq!(
        identity(OPS_KEYS, "[profile ops]\ncredential_process = x", &[OPS]).unwrap(),
        "static"
    );
}

#[test]
fn no_other_identity_stands_in_for_the_one_that_is_asked_for() {
    for (variable, value) in [
        ("AWS_DEFAULT_PROFILE", "absent"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/nonexistent"),
        ("AWS_ROLE_ARN", "x"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "/nonexistent"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &MockS3::start("us-east-1").endpoint),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_PROFILE", "absent"),
    ] {
        assert_refused(identity(b"", "", &[(variable, value)]), &[variable]);
    }
    assert_refused(identity(b"\xff\xfe[\0d\0", "", &[]), &["cannot read", ".aws/credentials"]);
    assert_eq!(identity(OPS_KEYS, "", &[("AWS_DEFAULT_PROFILE", "ops")]).unwrap(), "static");
    assert_eq!(identity(OPS_KEYS, "[default]\nregion = us-east-1", &[]).unwrap(), "instance");
}
