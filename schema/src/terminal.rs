//! Which characters are unsafe on a terminal, and how they are spelled instead.
//!
//! The names of threads, files and cgroups are chosen by whoever ran on the recorded host.

use std::borrow::Cow;

/// Characters that a terminal acts on, or that reorder or break the text around them.
#[inline]
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What stands in the place of an unsafe character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `\x1b` within ASCII and `\u{9b}` beyond it, in the results of queries.
    Hex,
    /// `\x1b` and `\x9b` within a byte and `\u{202e}` beyond it, in blkparse's lines.
    ByteHex,
    /// `\u001b`, which leaves the meaning of a line of JSON as it is.
    Json,
    /// `\n` and `\u{1b}`, in the recorder's messages.
    Rust,
    /// A space, where a message quotes its input.
    Space,
}

impl Spelling {
    fn of(self, character: char) -> String {
        match (self, u32::from(character)) {
            (Self::Hex, code @ ..0x80) | (Self::ByteHex, code @ ..0x100) => {
                format!("\\x{code:02x}")
            }
            (Self::Hex | Self::ByteHex, code) => format!("\\u{{{code:x}}}"),
            (Self::Json, code) => format!("\\u{code:04x}"),
            (Self::Rust, _) => character.escape_default().to_string(),
            (Self::Space, _) => " ".to_owned(),
        }
    }
}

/// `text` with every unsafe character replaced.
pub fn escape(text: &str, spelling: Spelling) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match is_unsafe(character) {
            true => safe.push_str(&spelling.of(character)),
            false => safe.push(character),
        }
    }
    safe.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_replaces_the_same_characters() {
        let spelled = |spelling| escape("a\x1b\n\u{9b}\u{202e}é", spelling);
        assert_eq!(spelled(Spelling::Hex), r"a\x1b\x0a\u{9b}\u{202e}é");
        assert_eq!(spelled(Spelling::ByteHex), r"a\x1b\x0a\x9b\u{202e}é");
        assert_eq!(spelled(Spelling::Json), r"a\u001b\u000a\u009b\u202eé");
        assert_eq!(spelled(Spelling::Rust), r"a\u{1b}\n\u{9b}\u{202e}é");
        assert_eq!(spelled(Spelling::Space), "a    é");
    }
}
