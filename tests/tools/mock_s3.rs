//! A mock of one S3 bucket, and of an instance's metadata service, on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use iorec_tests::ioquery;

/// Few, so that a listing has several pages.
const PAGE_KEYS: usize = 4;
const ROLE: &str = r#"{"AccessKeyId": "instance", "SecretAccessKey": "s", "Token": "t",
    "Expiration": "2100-01-01T00:00:00Z"}"#;

#[derive(Default)]
pub struct Bucket {
    region: &'static str,
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The access keys that have signed requests.
    pub signers: BTreeSet<String>,
}

pub struct MockS3 {
    pub endpoint: String,
    bucket: Arc<Mutex<Bucket>>,
}

impl MockS3 {
    /// The bucket is called `evidence`.
    pub fn start(region: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let bucket = Arc::new(Mutex::new(Bucket { region, ..Bucket::default() }));
        let served = Arc::clone(&bucket);
        thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
                while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
                let length = between(&head, "content-length: ", "\r");
                let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
                stream.read_exact(&mut body).unwrap();
                let (status, body) = served.lock().unwrap().answer(&head, body);
                let head = format!(
                    "HTTP/1.1 {status}\r\nx-amz-bucket-region: {region}\r\netag: \"1\"\r\n\
                     content-length: {}\r\nconnection: close\r\n\r\n",
                    body.len()
                );
                drop(stream.get_mut().write_all(&[head.as_bytes(), &body].concat()));
            }
        });
        Self { endpoint, bucket }
    }

    pub fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.bucket.lock().unwrap()
    }

    /// It has no settings but those that keep it on loopback, and so takes the instance's role.
    pub fn ioquery(&self) -> Command {
        let mut command = ioquery();
        command.env_clear().env("HOME", "/nonexistent");
        command
            .envs(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"].map(|name| (name, &self.endpoint)));
        command
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Bucket {
    fn answer(&mut self, head: &str, body: Vec<u8>) -> (&'static str, Vec<u8>) {
        const OK: &str = "200 OK";
        let url = between(head, " ", " ").unwrap().replace("%2F", "/").replace("%3D", "=");
        if url.starts_with("/latest/") {
            return (OK, if url.ends_with("/role") { ROLE } else { "role" }.into());
        }
        self.signers.extend(between(head, "Credential=", "/").map(str::to_owned));
        if !head.contains(&format!("/{}/s3/aws4_request", self.region)) {
            return ("301 Moved Permanently", Vec::new());
        }
        let Some(key) = url.strip_prefix("/evidence/") else { return (OK, self.page(&url).into()) };
        if head.starts_with("PUT") {
            self.objects.insert(key.to_owned(), body);
            return (OK, Vec::new());
        }
        self.objects.get(key).map_or(("404 Not Found", Vec::new()), |found| (OK, found.clone()))
    }

    fn page(&self, url: &str) -> String {
        let query = format!("{url}&");
        let prefix = between(&query, "prefix=", "&").unwrap_or_default();
        let start = between(&query, "token=", "&").map_or(0, |token| token.parse().unwrap());
        let mut keys = self.objects.keys().filter(|key| key.starts_with(prefix)).skip(start);
        let mut page = String::from("<ListBucketResult>");
        for key in keys.by_ref().take(PAGE_KEYS) {
            let key = key.replace('&', "&amp;").replace('<', "&lt;").replace('\u{1}', "&#x1;");
            page += &format!(
                "<Contents><Key>{key}</Key><Size>1</Size>\
                 <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            );
        }
        if keys.next().is_some() {
            page +=
                &format!("<NextContinuationToken>{}</NextContinuationToken>", start + PAGE_KEYS);
        }
        page + "</ListBucketResult>"
    }
}
