//! One record of /dev/kmsg:
//! <https://github.com/gregkh/linux/blob/v6.12.122/Documentation/ABI/testing/dev-kmsg>

const LEVELS: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const MAX_CHARACTERS: usize = 300;
/// A pointer is printed with this many, hashed or not.
const POINTER_DIGITS: usize = 16;

pub struct Record<'a> {
    pub level: &'static str,
    /// The kernel gives what user space writes a facility other than its own, which is 0.
    pub is_from_kernel: bool,
    pub sequence: u64,
    /// On the log's own clock.
    pub logged_ns: i64,
    pub message: &'a str,
    /// Lines such as ` DEVICE=b8:16`.
    fields: &'a str,
}

impl<'a> Record<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (head, rest) = text.split_once(';')?;
        let (message, fields) = rest.split_once('\n').unwrap_or((rest, ""));
        let mut numbers = head.split(',').map(|number| number.parse::<u64>().ok());
        let priority = numbers.next()??;
        Some(Self {
            level: LEVELS[priority as usize % LEVELS.len()],
            is_from_kernel: priority < LEVELS.len() as u64,
            sequence: numbers.next()??,
            logged_ns: i64::try_from(numbers.next()??).ok()?.checked_mul(1000)?,
            message: message.trim(),
            fields,
        })
    }

    pub fn field(&self, name: &str) -> Option<&'a str> {
        self.fields.lines().find_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix('='))
    }

    /// With `?` for whatever could be an address, and of bounded length.
    pub fn safe_message(&self) -> String {
        let mut safe = String::new();
        for piece in self.message.split_inclusive(|next: char| !next.is_ascii_hexdigit()) {
            let digits = piece.bytes().take_while(u8::is_ascii_hexdigit).count();
            if digits >= POINTER_DIGITS {
                safe.push('?');
                safe.push_str(&piece[digits..]);
            } else {
                safe.push_str(piece);
            }
        }
        safe.chars().take(MAX_CHARACTERS).collect()
    }
}
