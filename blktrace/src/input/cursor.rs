//! Reads the words and numbers of a line.

use iorec_schema::rows::{device_number, major_minor};

use crate::trace::SECOND_NS;

/// What is left of a line. A method that finds nothing consumes only white space.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| is_wanted(byte)).count());
        taken
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        self.0 = self.0.trim_ascii_start();
        self.take_while(|byte| !byte.is_ascii_whitespace())
    }

    #[inline(always)]
    pub fn after(&mut self, byte: u8) -> Option<&mut Self> {
        self.0 = self.0.trim_ascii_start().strip_prefix(&[byte])?;
        Some(self)
    }

    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.0 = self.0.trim_ascii_start();
        let mut rest = Self(self.0);
        let digits = rest.take_while(u8::is_ascii_digit);
        let add = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let number = digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())?;
        self.0 = rest.0;
        number.try_into().ok()
    }

    pub fn device(&mut self) -> Option<u32> {
        let (major, minor) = (self.number()?, self.after(b',')?.number()?);
        Some(device_number(major, minor)).filter(|&number| major_minor(number) == (major, minor))
    }

    /// Seconds, with a decimal point or comma and up to nine places.
    pub fn seconds_as_ns(&mut self) -> Option<i64> {
        let whole_ns = self.number::<i64>()?.checked_mul(SECOND_NS)?;
        let [b'.' | b',', rest @ ..] = self.0 else { return None };
        self.0 = rest;
        let places = self.take_while(u8::is_ascii_digit);
        let scale = 10_i64.pow(9_usize.checked_sub(places.len())? as u32);
        whole_ns.checked_add(Self(places).number::<i64>()? * scale)
    }

    /// What comes before the next such byte, which is consumed too.
    pub fn until(&mut self, byte: u8) -> Option<&'a [u8]> {
        let (before, rest) = self.0.split_at(memchr::memchr(byte, self.0)?);
        self.0 = &rest[1..];
        Some(before)
    }

    /// The low bits of a status, which may be negative.
    pub fn error(&mut self) -> Option<u16> {
        let is_negative = self.after(b'-').is_some();
        let error = self.number::<u64>()?;
        Some(if is_negative { error.wrapping_neg() } else { error } as u16)
    }

    /// What `read` makes of a text, if it takes all of it.
    pub fn all_of<T>(text: &'a [u8], read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Self(text);
        read(&mut cursor).filter(|_| cursor.0.is_empty())
    }
}

pub fn whole_number<T: TryFrom<u64>>(word: &[u8]) -> Option<T> {
    Cursor::all_of(word, Cursor::number)
}

/// The number that follows the first such words in a text.
pub fn number_after(text: &[u8], words: &[u8]) -> Option<u64> {
    Cursor(&text[memchr::memmem::find(text, words)? + words.len()..]).number()
}

/// What comes before the last word, and that word. Neither ends in white space.
pub fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_end();
    let start = text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
    (text[..start].trim_ascii_end(), &text[start..])
}
