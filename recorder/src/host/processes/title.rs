//! Tells a title that a process gave itself from its arguments, which can hold secrets.
//!
//! An exec leaves a NUL after each argument, and `setproctitle` leaves one string and padding. But so
//! do programs that only join their arguments with spaces. So words count as a title only in
//! `setproctitle`'s form, `name: words`, and only up to the first that looks like an argument.

use std::net::SocketAddr;

const MAX_BYTES: usize = 128;
/// The kernel cuts a process's name to this.
const NAME_BYTES: usize = 15;
/// Their titles are a role and an address, with no colon.
const REDIS_PREFIXES: [&str; 2] = ["redis-", "valkey-"];

/// `command_line` is the start of /proc/PID/cmdline, and `program` the process's name.
pub fn title(command_line: &[u8], program: &str) -> Option<String> {
    let end = command_line.iter().position(|&byte| byte == 0).unwrap_or(command_line.len());
    let (text, padding) = command_line.split_at(end);
    if padding.iter().any(|byte| !b"\0 ".contains(byte)) {
        return None;
    }
    let text = String::from_utf8_lossy(text);
    let mut words = text.split(' ');
    let first = words.next()?;
    let name = first.rsplit('/').next()?;
    let kept: Vec<_> = if first.ends_with(':') && is_plain(first) {
        let rest = Vec::from_iter(words.take_while(|word| is_plain(word)));
        (!rest.is_empty()).then(|| [first].into_iter().chain(rest).collect())?
    } else if REDIS_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && is_plain(name) {
        vec![name, words.next().filter(|word| is_address(word))?]
    } else {
        let is_rewritten = padding.len() > 1 || words.next().is_some();
        let is_own_name = program.starts_with(first)
            || (program.len() >= NAME_BYTES && first.starts_with(program));
        (is_rewritten && first == name && is_plain(first) && !is_own_name).then(|| vec![first])?
    };
    let title = kept.join(" ");
    Some(title[..title.floor_char_boundary(MAX_BYTES)].trim_end().to_owned())
}

/// False for an option, a setting, a variable, a path, a URL, a login and quoted text. A second
/// space makes an empty word, after which may come what the title did not overwrite.
fn is_plain(word: &str) -> bool {
    let bare = word.trim_start_matches(['(', '[']);
    let is_login = word.split_once('@').is_some_and(|(user, _)| user.contains(':'));
    !(word.is_empty()
        || bare.starts_with(['-', '/', '.', '~'])
        || word.contains(['=', '"', '\'', '{', char::REPLACEMENT_CHARACTER])
        || word.contains(char::is_control)
        || word.contains("://")
        || is_login)
}

fn is_address(word: &str) -> bool {
    word.parse::<SocketAddr>().is_ok()
        || word.strip_prefix("*:").is_some_and(|port| port.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    fn title(command_line: &str, program: &str) -> Option<String> {
        super::title(command_line.as_bytes(), program)
    }

    #[test]
    fn a_title_is_kept_whatever_pads_it() {
        for (text, program) in [
            ("postgres: checkpointer", "postgres"),
            ("postgres: 15/main: app shop 10.0.0.7(51234) UPDATE waiting", "postgres"),
            ("postgres: app shop [local] idle", "postgres"),
            ("nginx: worker process", "nginx"),
            ("sshd: alice@pts/0", "sshd"),
            ("redis-rdb-bgsave *:6379", "redis-server"),
            ("compactor: level 2", "compactor: leve"),
        ] {
            for padding in ["", "\0", " \0\0\0", "     \0", "\0    "] {
                assert_eq!(title(&format!("{text}{padding}"), program).as_deref(), Some(text));
            }
        }
    }

    #[test]
    fn what_an_exec_left_is_no_title() {
        for (command_line, program) in [
            ("", "zombie"),
            ("dd\0if=/dev/zero\0", "dd"),
            ("mysql\0\0hunter2\0", "mysql"),
            ("job: one\0hunter2\0", "sleep"),
            ("/usr/sbin/cron\0", "cron"),
            ("-bash\0", "bash"),
            ("vi\0", "busybox"),
            ("/opt/My App/run\0", "run"),
            ("My App\0", "My App"),
            ("redis-cli\0", "redis-cli"),
        ] {
            assert_eq!(title(command_line, program), None, "{command_line:?}");
        }
    }

    #[test]
    fn arguments_that_were_joined_are_no_title() {
        for (command_line, program) in [
            ("/opt/chromium/chrome --type=renderer --token=hunter2\0\0", "chrome"),
            ("prog --password=hunter2\0", "prog"),
            ("prog hunter2\0\0", "prog"),
            ("node server.js hunter2\0", "node server.js "),
            ("a-very-long-program-name hunter2\0", "a-very-long-pro"),
            ("redis-cli -a hunter2\0", "redis-cli"),
            ("redis-cli user:1234\0", "redis-cli"),
            ("prog: --password hunter2\0", "prog"),
            ("TOKEN=hunter2: x\0", "prog"),
        ] {
            assert_eq!(title(command_line, program), None, "{command_line:?}");
        }
    }

    #[test]
    fn a_title_ends_where_arguments_or_the_environment_may_begin() {
        for tail in [
            "/usr/sbin/nginx hunter2",
            "(/etc/hunter2.conf)",
            "-p hunter2",
            "TOKEN=hunter2",
            "amqp://hunter2",
            "root:hunter2@db",
            "\"hunter2\"",
            " hunter2",
            "\u{1b}[2J",
        ] {
            let found = title(&format!("app: master process {tail}\0"), "app");
            assert_eq!(found.as_deref(), Some("app: master process"), "{tail}");
        }
        assert_eq!(title("mailer hunter2\0", "python3").as_deref(), Some("mailer"));
        let redis = title("/usr/bin/redis-server 127.0.0.1:6379 hunter2\0", "redis-server");
        assert_eq!(redis.as_deref(), Some("redis-server 127.0.0.1:6379"));
    }

    #[test]
    fn a_long_title_is_cut_between_characters() {
        let found = title(&format!("app: {}", "é".repeat(500)), "app").unwrap();
        assert_eq!(found, format!("app: {}", "é".repeat(61)));
    }
}
