//! Which answers of a target count as a delivery. S3 is a mock on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use iorec_remote::AwsEnvironment;
use tempfile::TempDir;

use super::error::{Failure, Refusal};
use super::{Options, Target};
use crate::host::feedback::FeedbackGuard;
use crate::notice::Notifier;

const STORED: &str = "200 OK\r\netag: \"1\"\r\ncontent-length: 0";

fn target(url: &str, aws: AwsEnvironment) -> Target {
    let options = Options { url: url.into(), token: None, tls_ca: None, aws };
    let guard = FeedbackGuard { asked: Vec::new(), allows_feedback: true };
    let notifier = Notifier::new(|notice| panic!("{notice:?}"));
    Target::new(&options, Path::new("/nonexistent"), &guard, &notifier).unwrap()
}

/// `answer` turns a request's head into a status and headers. Each head is passed on.
fn mock_s3(answer: impl Fn(&str) -> String + Send + 'static) -> (Target, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let answer = format!("HTTP/1.1 {}\r\nconnection: close\r\n\r\n", answer(&head));
            drop(sender.send(head));
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint.as_str()),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ];
    let aws = AwsEnvironment::new(variables.map(|(name, value)| (name.into(), value.into())), None);
    (target("s3://evidence/fleet", aws), requests)
}

async fn put(target: &Target) -> Result<(), Failure> {
    target.put("db1", Path::new("file"), b"whole".to_vec()).await
}

async fn has(target: &Target) -> Result<bool, Failure> {
    target.has("db1", Path::new("file")).await
}

#[track_caller]
fn assert_outage<T>(result: Result<T, Failure>, words: &str) {
    let Err(Failure::Outage(problem)) = result else { panic!("no outage with {words:?}") };
    assert!(problem.contains(words) && !problem.contains("already exists"), "{problem}");
}

/// <https://docs.aws.amazon.com/AmazonS3/latest/userguide/conditional-writes.html>
#[tokio::test]
async fn s3_has_the_file_after_a_412_but_not_after_a_409() {
    assert!(put(&mock_s3(|_| STORED.into()).0).await.is_ok());
    assert!(put(&mock_s3(|_| "412 Precondition Failed".into()).0).await.is_ok());
    assert_outage(put(&mock_s3(|_| "409 Conflict".into()).0).await, "409 Conflict");
}

#[tokio::test]
async fn a_web_server_that_has_a_page_for_every_path_is_not_s3() {
    let page =
        "200 OK\r\netag: \"1\"\r\ncontent-type: text/html; charset=utf-8\r\ncontent-length: 9";
    let (console, _) = mock_s3(|_| page.into());
    assert_outage(has(&console).await, "a web page");
    assert_outage(put(&console).await, "a web page");
    // Some real servers give that type to an empty answer.
    assert!(put(&mock_s3(|_| format!("{STORED}\r\ncontent-type: text/html")).0).await.is_ok());
}

/// It may only write, and the refusal of a HEAD does not name the region.
fn bucket_in_ireland(head: &str) -> String {
    let region = "x-amz-bucket-region: eu-west-1";
    match (head.contains("/eu-west-1/s3/aws4_request"), head.split(' ').next()) {
        (true, Some("PUT")) => STORED.into(),
        (true, _) => format!("403 Forbidden\r\n{region}"),
        (false, Some("HEAD")) => "400 Bad Request".into(),
        (false, _) => format!("301 Moved Permanently\r\n{region}"),
    }
}

#[tokio::test]
async fn uploads_find_the_bucket_s_region_and_stay_there() {
    let (bucket, requests) = mock_s3(bucket_in_ireland);
    assert!(put(&bucket).await.is_ok() && put(&bucket).await.is_ok());
    let is_right = requests.try_iter().map(|head| head.contains("/eu-west-1/"));
    assert_eq!(Vec::from_iter(is_right), [false, true, true]);

    assert!(matches!(has(&mock_s3(bucket_in_ireland).0).await, Ok(false)));
}

#[tokio::test]
async fn a_region_that_could_change_the_host_is_not_followed() {
    let (bucket, requests) =
        mock_s3(|_| "301 Moved Permanently\r\nx-amz-bucket-region: a.example/".into());
    assert_outage(put(&bucket).await, "region");
    assert!(requests.try_iter().all(|head| head.contains("/us-east-1/")));
}

#[tokio::test]
async fn in_a_folder_another_file_of_the_same_name_is_no_delivery() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("db1/file");
    let target = target(&format!("file://{}", folder.path().display()), AwsEnvironment::default());
    assert!(put(&target).await.is_ok() && put(&target).await.is_ok());
    assert!(matches!(has(&target).await, Ok(true)));
    for other in ["who", "WHOLE", ""] {
        fs::write(&file, other).unwrap();
        assert!(matches!(put(&target).await, Err(Failure::Refused(Refusal::NameTaken))));
        assert_eq!(fs::read_to_string(&file).unwrap(), other);
    }
    assert!(matches!(has(&target).await, Ok(false)));
}
