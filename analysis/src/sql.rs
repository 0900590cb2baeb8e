//! Writes SQL in which users' text stays text.

use jiff::Timestamp;

use crate::text::for_terminal;

/// Replaces each `{name}` of a template in one pass, so that users' text is never expanded.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split('{');
    let mut sql = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').expect("templates close their braces");
        let (_, value) =
            values.iter().find(|(key, _)| *key == name).expect("callers fill every placeholder");
        sql.extend([value, rest]);
    }
    sql
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Spells characters that are unsafe on a terminal with `chr`, so that `--show-sql` stays exact.
pub fn literal(text: &str) -> String {
    if for_terminal(text) == text {
        return quote(text);
    }
    let characters: Vec<_> =
        text.chars().map(|character| format!("chr({})", u32::from(character))).collect();
    format!("concat({})", characters.join(", "))
}

/// A wall-clock time, to compare with `ts`.
pub fn timestamp(ns: i64) -> String {
    let instant = Timestamp::from_microsecond(ns.div_euclid(1000));
    format!("'{}'", instant.expect("every i64 of nanoseconds is within jiff's range"))
}

/// Whether a row's `op` is one of the words, which spaces separate.
pub fn op_is_among(words: &str) -> String {
    format!("op IN ({})", Vec::from_iter(words.split(' ').map(literal)).join(", "))
}
