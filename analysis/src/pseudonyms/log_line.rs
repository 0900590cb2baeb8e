//! Keeps of a line of the kernel's log only what is known to be safe. Any other word becomes `?`.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::name_kind::NameKind::{self, Host, Process};
use crate::model::log_kind::LogKind;

const UNKNOWN: &str = "?";
const PUNCTUATION: [char; 11] = ['(', ')', '[', ']', ',', ':', ';', '.', '!', '"', '-'];
/// A longer number could be a serial number, unless the word before it says what it is.
const MAX_DIGITS: usize = 4;
const COUNTED: [&str; 5] = ["sector", "block", "size", "process", "flags"];
const UNITS: [&str; 3] = ["s", "ms", "kb"];
/// With a number, these name a device or a part of its driver.
const NUMBERED: &str = "dm- md nvme loop nbd nullb ram zram rbd drbd bcache mmcblk pmem sr host ata \
    virtio session connection rport- target osd mon mds md/raid tag#";
/// With letters and perhaps a number, these name a disk.
const LETTERED: [&str; 3] = ["sd", "vd", "xvd"];

/// The places where the kernel quotes a name, which may be a known word too: what comes before it,
/// what comes after it, and its kind.
const QUOTES: [(&str, &[&str], NameKind); 5] = [
    (": server ", &[" "], Host),
    (r"\x5c\x5c", &[" ", r"\x5c"], Host),
    ("INFO: task ", &[" blocked "], Process),
    (" comm ", &[": "], Process),
    ("Killed process ", &[") total-vm"], Process),
];

static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("log_words.txt").split_whitespace().chain(LogKind::words()).collect()
});

/// `rename` gives the pseudonym of a server or a task, so that it matches the other tables'.
pub fn scrub(line: &str, rename: &mut dyn FnMut(NameKind, &str) -> String) -> String {
    // The rest of this one is a single word, and full of names.
    if line.starts_with("oom-kill:") {
        return format!("oom-kill: {UNKNOWN}");
    }
    let Some((before, name, after, kind)) = quoted(line) else { return safe_words(line) };
    safe_words(before) + &rename(kind, name) + &safe_words(after)
}

fn quoted(line: &str) -> Option<(&str, &str, &str, NameKind)> {
    QUOTES.iter().find_map(|&(opening, closings, kind)| {
        let mut start = line.find(opening)? + opening.len();
        let length = closings.iter().filter_map(|closing| line[start..].find(closing)).min();
        let mut end = length.map_or(line.len(), |length| start + length);
        // A task is spelled `NAME:PID` in the one, and `PID (NAME)` in the other.
        match opening {
            "INFO: task " => end = start + line[start..end].rfind(':').unwrap_or(end - start),
            "Killed process " => start += line[start..end].find('(').map_or(0, |at| at + 1),
            _ => {}
        }
        Some((&line[..start], &line[start..end], &line[end..], kind))
    })
}

fn safe_words(text: &str) -> String {
    let (mut safe, mut previous) = (Vec::<String>::new(), String::new());
    for word in text.split(' ') {
        let rest = word.trim_start_matches(PUNCTUATION);
        let core = rest.trim_end_matches(PUNCTUATION);
        let lower = core.to_ascii_lowercase();
        let digits = if COUNTED.contains(&&*previous) { 20 } else { MAX_DIGITS };
        if is_safe(&lower, digits) {
            safe.push(word.to_owned());
        } else if safe.last().is_none_or(|last| last != UNKNOWN) {
            safe.push([&word[..word.len() - rest.len()], UNKNOWN, &rest[core.len()..]].concat());
        }
        previous = lower;
    }
    safe.join(" ")
}

/// As a whole: an address or a path can be made of parts that are each safe.
fn is_safe(word: &str, digits: usize) -> bool {
    let is_plain = |word: &str| WORDS.contains(word) || is_number(word, digits) || is_device(word);
    // As in `hostbyte=DID_OK`, `0x1:(WRITE`, `read(10` and `8:16`.
    let is_pair =
        |(key, value): (&str, &str)| is_plain(key) && is_plain(value.trim_start_matches('('));
    let numbers = Vec::from_iter(word.split(':'));
    word.is_empty()
        || is_plain(word)
        || word.split_once(['=', ':', '(']).is_some_and(is_pair)
        || (numbers.len() == 4 && numbers.iter().all(|part| is_decimal(part, MAX_DIGITS)))
}

fn is_decimal(word: &str, digits: usize) -> bool {
    (1..=digits).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_number(word: &str, digits: usize) -> bool {
    let is_code = |code: &str| code.len() <= digits.min(8) && u32::from_str_radix(code, 16).is_ok();
    is_decimal(word, digits)
        || word.strip_prefix("0x").is_some_and(is_code)
        || UNITS.iter().any(|unit| word.strip_suffix(unit).is_some_and(|it| is_decimal(it, digits)))
}

/// Such as `sdb1`, `dm-3`, `nvme0n1p2` and `ata1.00`.
pub fn is_device(word: &str) -> bool {
    let is_numbers = |rest: &str| {
        let mut parts = rest.split(['n', 'p', 'c', ':', '-', '.']);
        parts.clone().count() <= 3 && parts.all(|part| is_decimal(part, MAX_DIGITS))
    };
    let is_letters = |rest: &str| {
        let number = rest.trim_start_matches(|next: char| next.is_ascii_lowercase());
        (1..=2).contains(&(rest.len() - number.len())) && (number.is_empty() || is_numbers(number))
    };
    NUMBERED.split(' ').any(|start| word.strip_prefix(start).is_some_and(is_numbers))
        || LETTERED.iter().any(|start| word.strip_prefix(start).is_some_and(is_letters))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::log_kind::examples;

    fn scrubbed(line: &str) -> String {
        scrub(line, &mut |kind, name| format!("<{} of {}>", kind.name(), name.len()))
    }

    #[test]
    fn a_line_keeps_its_kind_and_nothing_private() {
        for (_, line) in examples() {
            let safe = scrubbed(line);
            assert_eq!(LogKind::of(&safe), LogKind::of(line), "{safe}");
            for private in ["secret", "10.77", "10:77", "5ec4e700", "123456789012"] {
                assert!(!safe.contains(private), "{safe}");
            }
        }
    }

    #[test]
    fn what_a_vendor_needs_stays() {
        for line in [
            "sd 0:0:0:0: [sda] tag#7 FAILED Result: hostbyte=DID_TIME_OUT driverbyte=DRIVER_OK cmd_age=6s",
            "I/O error, dev nvme0n1, sector 123456789 op 0x1:(WRITE) flags 0x84700 phys_seg 1 prio class 2",
            "device-mapper: multipath: 254:0: Failing path 8:16.",
        ] {
            assert_eq!(scrubbed(line), line);
        }
    }

    #[test]
    fn a_name_that_is_made_of_known_words_goes_too() {
        for (line, safe) in [
            ("nfs: server data OK", "nfs: server <host of 4> OK"),
            ("INFO: task a b:12 blocked for", "INFO: task <process of 3>:12 blocked for"),
            ("Killed process 7 (sync) total-vm:1kB", "Killed process 7 (<process of 4>) ?"),
            ("error on /data/log at data.pool, 1.2.3.4 1:2:3:4:5:6:7:8", "error on ? at ?, ?"),
            ("disk 20260042 é", "disk ?"),
        ] {
            assert_eq!(scrubbed(line), safe);
        }
    }
}
