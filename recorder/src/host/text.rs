//! Reads the small files and folders of /proc and /sys.

use std::path::Path;

use iorec_schema::rows::name_from_bytes;

/// A one-line file's content, trimmed. `None` if it is absent or empty.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let text = name_from_bytes(&std::fs::read(path).ok()?);
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The names in a folder, sorted. None if it is absent.
pub fn list_folder(path: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A space-separated column. `None` if there are no words.
pub fn join_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Option<String> {
    let words: Vec<_> = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
