//! Names the kernel's numbers for operations, request flags and the reasons for writeback.

use iorec_abi::records::block::OP_MASK;
use iorec_schema::operation;
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Operations {
    names: FxHashMap<u32, String>,
    /// The kernel's mask and ours.
    flags: Vec<(u32, i64)>,
    reasons: FxHashMap<u32, String>,
}

impl Operations {
    /// `values` are the kernel's enumerators.
    pub(super) fn new(values: &FxHashMap<&str, u32>) -> Self {
        let names =
            values.iter().filter_map(|(name, &number)| match name.strip_prefix("REQ_OP_")? {
                "DRV_IN" | "DRV_OUT" | "SCSI_IN" | "SCSI_OUT" => {
                    Some((number, operation::PASSTHROUGH.to_owned()))
                }
                // These two are not operations.
                "LAST" | "BITS" => None,
                name => Some((number, name.to_ascii_lowercase())),
            });
        let flags = operation::flag::KERNEL_NAMES.iter().filter_map(|&(ours, name)| {
            Some((1 << values.get(format!("__REQ_{name}").as_str())?, ours))
        });
        let reasons = values.iter().filter_map(|(name, &number)| {
            Some((number, name.strip_prefix("WB_REASON_")?.to_ascii_lowercase()))
        });
        Self { names: names.collect(), flags: flags.collect(), reasons: reasons.collect() }
    }

    pub fn writeback_reason(&self, code: u8) -> String {
        self.reasons.get(&code.into()).cloned().unwrap_or_else(|| format!("reason_{code}"))
    }

    pub fn describe(&self, op_flags: u32) -> (String, i64) {
        let op = op_flags & OP_MASK;
        let name = self.names.get(&op).cloned().unwrap_or_else(|| format!("op_{op}"));
        (
            name,
            self.flags.iter().filter(|(mask, _)| op_flags & mask != 0).map(|(_, ours)| ours).sum(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_move_between_kernels_keep_their_names() {
        let kernel = |append, polled| {
            Operations::new(&FxHashMap::from_iter([
                ("REQ_OP_ZONE_APPEND", append),
                ("__REQ_POLLED", polled),
            ]))
        };
        assert_eq!(kernel(13, 24).describe(13 | 1 << 24), ("zone_append".into(), 512));
        assert_eq!(kernel(7, 22).describe(7 | 1 << 22), ("zone_append".into(), 512));
        assert_eq!(kernel(7, 22).describe(13 | 1 << 24), ("op_13".into(), 0));
    }

    #[test]
    fn reasons_for_writeback_take_the_kernel_s_own_numbers() {
        let kernel =
            |number| Operations::new(&FxHashMap::from_iter([("WB_REASON_FS_FREE_SPACE", number)]));
        assert_eq!(kernel(5).writeback_reason(5), "fs_free_space");
        assert_eq!(kernel(4).writeback_reason(4), "fs_free_space");
        assert_eq!(kernel(4).writeback_reason(5), "reason_5");
    }
}
