//! Narrows an analysis to some operations and files.

use iorec_schema::activity::FileCall;

use crate::sql::literal;

/// The values of `io.op`.
pub const IO_OPS: [&str; 13] = [
    "read",
    "write",
    "flush",
    "discard",
    "write_zeroes",
    "secure_erase",
    "zone_append",
    "zone_reset",
    "zone_reset_all",
    "zone_finish",
    "zone_open",
    "zone_close",
    "passthrough",
];

/// The values of `vfs.op`, separated by spaces.
pub const CALL_OPS: &str = "read write copy fsync fdatasync sync_file_range syncfs open fault \
    truncate fallocate stat readdir close lock unlink rename mkdir create setattr umount msync sync \
    freeze thaw trim discard suspend resume check";

/// What the word `sync` stands for.
const SYNCS: [&str; 6] = ["fsync", "fdatasync", "sync_file_range", "msync", "syncfs", "sync"];

/// An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Only {
    /// `sync` stands for every kind of sync.
    pub ops: Vec<String>,
    /// Texts, of which a path must contain one.
    pub files: Vec<String>,
}

impl Only {
    pub fn is_everything(&self) -> bool {
        self.ops.is_empty() && self.files.is_empty()
    }

    /// Whether it names a call of which the short ones leave no trace.
    pub fn has_uncounted_op(&self) -> bool {
        self.ops
            .iter()
            .any(|op| op != "sync" && !FileCall::COUNTED.split(' ').any(|known| known == op))
    }

    pub(crate) fn has_op(&self, op: &str) -> bool {
        self.ops.is_empty() || self.each_op().any(|chosen| chosen == op)
    }

    /// The condition, and that on the operation. For tables that know no file.
    pub(crate) fn by_op(&self, condition: &str) -> String {
        let ops: Vec<_> = self.each_op().map(literal).collect();
        match ops.is_empty() {
            true => condition.to_owned(),
            false => format!("{condition} AND op IN ({})", ops.join(", ")),
        }
    }

    /// The condition, and those on the operation and the file.
    pub(crate) fn narrow(&self, condition: &str) -> String {
        let contains = |text: &String| format!("strpos(file, {}) > 0", literal(text));
        let files: Vec<_> = self.files.iter().map(contains).collect();
        match files.is_empty() {
            true => self.by_op(condition),
            false => format!("{} AND ({})", self.by_op(condition), files.join(" OR ")),
        }
    }

    fn each_op(&self) -> impl Iterator<Item = &str> {
        self.ops.iter().flat_map(|op| if op == "sync" { SYNCS.to_vec() } else { vec![&**op] })
    }
}

#[cfg(test)]
mod tests {
    use iorec_abi::calls::op;

    use super::*;

    #[test]
    fn every_call_that_the_probes_name_can_be_chosen() {
        let named = (0..=u8::MAX).map(op::name).filter(|&name| name != "unknown");
        assert_eq!(Vec::from_iter(CALL_OPS.split(' ')), Vec::from_iter(named));
    }
}
