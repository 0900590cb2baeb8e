use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use iorec_schema::rows::Trigger;
use serde_json::Value;

use super::*;

const REASON: &str = "a stall, for /srv/$(touch ran) `id` \"quoted\"\n";

/// Synthetic.
fn alert() -> Alert {
    let trigger = |rule: &str, severity_ns| Trigger {
        host: "db1".into(),
        snapshot: "0001".into(),
        rule: rule.into(),
        detail: Some(REASON.into()),
        severity_ns: Some(severity_ns),
        ..Trigger::default()
    };
    Alert::new(Path::new("/ring/a b"), &[trigger("departure", 1), trigger("stall=1s", 2)]).unwrap()
}

fn started(options: &Options) -> (Alerts, Receiver<Untold>) {
    let (sender, untold) = mpsc::channel();
    let notifier = Notifier::new(move |notice| drop(sender.send(notice)));
    (Alerts::start(options, 0, notifier).unwrap(), untold)
}

fn tell(options: &Options) -> Vec<String> {
    let (alerts, untold) = started(options);
    alerts.send(&alert());
    alerts.finish(Instant::now() + Duration::from_secs(600));
    untold.try_iter().map(|untold| untold.problem).collect()
}

fn running(command: &str) -> Options {
    Options { command: Some(command.into()), ..Options::default() }
}

#[test]
fn a_command_gets_the_path_and_the_reason_as_data() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!(
        r#"cd {:?}; cat >json; printf '%s|%s|%s' "$IOREC_SNAPSHOT" "$IOREC_RULE" "$IOREC_REASON" >text"#,
        folder.path()
    );
    assert_eq!(tell(&running(&command)), [""; 0]);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("text"), format!("/ring/a b|stall=1s|{}\\n", REASON.trim_end()));
    let json: Value = serde_json::from_str(&read("json")).unwrap();
    assert_eq!([&json["reason"], &json["triggers"][0]["rule"]], [REASON, "departure"]);
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn a_command_that_fails_or_hangs_is_reported() {
    assert_eq!(tell(&running("exit 3")), ["it ended with exit status: 3"]);
    let error = command::run("sleep 600", &alert(), Duration::from_millis(50)).unwrap_err();
    assert_eq!(error.to_string(), "it was killed after 50ms");
}

#[test]
fn alerts_are_given_up_before_their_sender_waits() {
    let (mut alerts, untold) = started(&Options::default());
    let (_never, held) = mpsc::channel::<()>();
    alerts.add_line("held", 0, move |_| held.recv().map_err(io::Error::other)).unwrap();
    (0..MOST_WAITING + 2).for_each(|_| alerts.send(&alert()));
    assert_eq!(untold.try_recv().unwrap().problem, "16 earlier ones are still waiting");
}

/// What was reported, and the bodies that a server with those answers got.
fn post(statuses: &'static [u16]) -> (Vec<String>, Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/secret", listener.local_addr().unwrap());
    let answer = move |status| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head = Vec::from_iter(
            (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
        );
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = serde_json::from_reader((&mut stream).take(length.unwrap())).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n").unwrap();
        body
    };
    let server = std::thread::spawn(move || statuses.iter().map(answer).collect());
    (tell(&Options { webhook: url.parse().ok(), ..Options::default() }), server.join().unwrap())
}

#[test]
fn a_webhook_is_tried_again_unless_it_refuses() {
    let (problems, bodies) = post(&[503, 204]);
    assert!(problems.is_empty() && bodies[0] == bodies[1], "{problems:?}");
    assert_eq!([&bodies[1]["path"], &bodies[1]["reason"]], ["/ring/a b", REASON]);
    assert_eq!(post(&[404]).0, ["it answers 404 Not Found"]);
}
