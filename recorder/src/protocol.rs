//! What an uploader and a collector agree on. Either may be from any release, so none of it may
//! change.

/// `HOST/FILE` follows.
pub const ROUTE: &str = "/v1/";
/// On every answer but a refused token.
pub const MAX_FILE_HEADER: &str = "iorec-max-file";

/// As for a host name.
const MAX_HOST_BYTES: usize = 253;

/// The host's name as one safe part of a path or a URL.
pub fn host_folder(host: &str) -> String {
    let spell = |(index, letter): (usize, char)| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter,
        '.' | '-' if index > 0 => letter,
        _ => '_',
    };
    let name: String = host.chars().enumerate().map(spell).take(MAX_HOST_BYTES).collect();
    if name.is_empty() { "_".into() } else { name }
}
