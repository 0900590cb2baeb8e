//! What only the second build of the probes reads. It is for kernels whose structs or verifier are
//! older than Linux 6.1's, so that the first build need not ask.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Each flag is non-zero if it holds.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Older {
    /// The fields of `BioDisk` stand in for those of `BioDevice`.
    pub has_bio_disk: u32,
    /// Its `partition_length` leads to an inode, as on Linux 5.11.
    pub has_partition_inode: u32,
    /// The fields of `RequestDisk` stand in for those of `QueueDisk`.
    pub has_request_disk: u32,
    /// A request completes with a negative errno, and not a `blk_status_t`.
    pub has_errno: u32,
    /// `sched_switch` does not say in which state the task leaves.
    pub lacks_switch_state: u32,
    /// The verifier takes the running task for a number, so each of its fields costs a helper call.
    pub lacks_typed_task: u32,
    pub has_area_tree: u32,
    /// `BIO_CHAIN`, as a mask.
    pub bio_chain: u32,
    pub arguments: BlockArguments,
}

/// The offsets of a tracepoint's arguments, past those that the probe does not want.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Arguments {
    pub first: u32,
    pub second: u32,
    pub third: u32,
}

macro_rules! block_arguments {
    ($($tracepoint:ident),*) => {
        /// These once began with the queue. Stable updates took it from some and not from others.
        #[repr(C)]
        #[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
        pub struct BlockArguments {
            $(pub $tracepoint: Arguments,)*
        }

        impl BlockArguments {
            pub const TRACEPOINTS: &[&str] = &[$(stringify!($tracepoint)),*];

            /// `skipped` says how many arguments of a tracepoint come before those that are wanted.
            pub fn new(skipped: impl Fn(&str) -> u32) -> Self {
                let at = |first| Arguments { first, second: first + 8, third: first + 16 };
                Self { $($tracepoint: at(8 * skipped(stringify!($tracepoint))),)* }
            }
        }
    };
}

block_arguments!(
    block_bio_queue,
    block_getrq,
    block_bio_backmerge,
    block_bio_frontmerge,
    block_split,
    block_bio_remap,
    block_rq_insert,
    block_rq_issue,
    block_rq_requeue,
    block_rq_merge,
    block_rq_remap
);
