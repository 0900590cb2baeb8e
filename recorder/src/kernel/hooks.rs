//! Where each probe attaches, and what must be there for each subject to be recorded.

use iorec_abi::config::FieldGroup::{self, *};
use iorec_abi::kind;
use iorec_abi::older::BlockArguments;
use iorec_schema::subject;

use super::btf::Parameter::{self, Bytes, PointerTo};
use super::families::{Detail, Family, Level};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    /// tp_btf.
    Tracepoint,
    /// Its arguments are untyped numbers to the verifier.
    RawTracepoint,
    /// A raw tracepoint that appears when its module is loaded.
    ModuleTracepoint,
    /// fentry.
    Entry,
    /// fexit.
    Exit,
    /// It runs for each task, when the recorder asks.
    TaskList,
}

pub struct Hook {
    pub program: &'static str,
    /// The tracepoint or function.
    pub target: &'static str,
    pub attachment: Attachment,
    /// The code of the kind of record that it makes, or zero.
    pub kind: u8,
    /// The leading parameters, as far as the program reads them.
    pub parameters: &'static [Parameter<'static>],
    pub detail: Detail,
    /// A kernel that lacks the target cannot do what it watches.
    pub is_optional: bool,
}

type Parameters = &'static [Parameter<'static>];

const fn tracepoint(name: &'static str, kind: u8, parameters: Parameters) -> Hook {
    hook(Attachment::Tracepoint, name, name, kind, parameters)
}

const fn lite(hook: Hook) -> Hook {
    Hook { detail: Detail::Lite, ..hook }
}

const fn hook(
    attachment: Attachment,
    program: &'static str,
    target: &'static str,
    kind: u8,
    parameters: Parameters,
) -> Hook {
    Hook {
        program,
        target,
        attachment,
        kind,
        parameters,
        detail: Detail::Standard,
        is_optional: false,
    }
}

/// One of [`subject`]'s, which is recorded whole or not at all.
pub struct Subject {
    pub name: &'static str,
    pub is_wanted: fn(&[Family]) -> bool,
    pub fields: &'static [FieldGroup],
    /// One of each list is needed. They are attached in order, so ends come before beginnings.
    pub needs: &'static [&'static [Hook]],
}

const BIO: Parameter = PointerTo("bio");
const REQUEST: Parameter = PointerTo("request");
const QUEUE: Parameter = PointerTo("request_queue");
const FLUSHER: Parameter = PointerTo("bdi_writeback");
const TASK: Parameter = PointerTo("task_struct");
const REGISTERS: Parameter = PointerTo("pt_regs");
const IOCB: Parameter = PointerTo("kiocb");
const LONG: Parameter = Bytes(8);
const PASS: Parameters = &[FLUSHER, PointerTo("wb_writeback_work")];
const FAULT: Parameters = &[PointerTo("vm_area_struct"), LONG, Bytes(4), REGISTERS];
const URING_REQUEST: Parameters = &[PointerTo("io_kiocb")];

const MAPPING: Parameter = PointerTo("address_space");

/// The second choice is [`iorec_abi::older::Older::lacks_switch_state`].
pub const SWITCHES: &[Hook] = &[
    tracepoint("sched_switch", 0, &[Bytes(1), TASK, TASK, Bytes(4)]),
    tracepoint("sched_switch", 0, &[Bytes(1), TASK, TASK]),
];
/// The second choice is [`iorec_abi::older::Older::has_errno`].
pub const COMPLETIONS: &[Hook] = &[
    lite(tracepoint("block_rq_complete", kind::COMPLETE.code(), &[REQUEST, Bytes(1), Bytes(4)])),
    lite(tracepoint("block_rq_complete", kind::COMPLETE.code(), &[REQUEST, Bytes(4), Bytes(4)])),
];
/// The older probes need it for [`subject::WAITS`].
pub static FRAME_NAMER: Hook = hook(Attachment::TaskList, "name_frame", "bpf_iter_task", 0, &[]);

impl Subject {
    pub fn is_kept_at(&self, level: Level) -> bool {
        match level {
            Level::Asked => true,
            Level::Block => (self.is_wanted)(&[Family::Block]),
            Level::Lite => self.name == subject::BLOCK,
        }
    }
}

impl Hook {
    /// Without it, a bio that has had a Q may never be seen to end.
    pub fn ends_bios(&self) -> bool {
        [kind::BIO_COMPLETE.code(), kind::REQUEST_MERGE.code()].contains(&self.kind)
    }

    /// How many of the tracepoint's parameters come before those that the program wants.
    pub fn place_in(&self, found: &[Parameter<'_>]) -> Option<usize> {
        let most = if BlockArguments::TRACEPOINTS.contains(&self.target) { 2 } else { 0 };
        (0..=most).find(|&at| found.get(at..).is_some_and(|rest| rest.starts_with(self.parameters)))
    }
}

fn block(families: &[Family]) -> bool {
    families.contains(&Family::Block)
}

fn writeback(families: &[Family]) -> bool {
    families.contains(&Family::Writeback)
}

fn vfs(families: &[Family]) -> bool {
    families.contains(&Family::Vfs)
}

pub static SUBJECTS: [Subject; 14] = {
    use Attachment::{Entry, Exit, ModuleTracepoint, RawTracepoint, TaskList, Tracepoint};
    [
        Subject {
            name: subject::BLOCK,
            is_wanted: block,
            fields: &[],
            needs: &[
                &[tracepoint("block_bio_queue", kind::QUEUE.code(), &[BIO])],
                &[tracepoint("block_getrq", kind::GET_REQUEST.code(), &[BIO])],
                &[tracepoint("block_bio_backmerge", kind::BACK_MERGE.code(), &[BIO])],
                &[tracepoint("block_bio_frontmerge", kind::FRONT_MERGE.code(), &[BIO])],
                &[tracepoint("block_split", kind::SPLIT.code(), &[BIO, Bytes(4)])],
                &[tracepoint("block_bio_remap", kind::REMAP.code(), &[BIO, Bytes(4), LONG])],
                &[tracepoint("block_bio_complete", kind::BIO_COMPLETE.code(), &[QUEUE, BIO])],
                &[tracepoint("block_rq_insert", kind::INSERT.code(), &[REQUEST])],
                &[lite(tracepoint("block_rq_issue", kind::DISPATCH.code(), &[REQUEST]))],
                &[lite(tracepoint("block_rq_requeue", kind::REQUEUE.code(), &[REQUEST]))],
                &[tracepoint("block_rq_merge", kind::REQUEST_MERGE.code(), &[REQUEST])],
                COMPLETIONS,
                &[tracepoint("block_rq_remap", kind::REQUEST_REMAP.code(), &[REQUEST, Bytes(4)])],
                &[Hook {
                    detail: Detail::Full,
                    ..tracepoint("block_plug", kind::PLUG.code(), &[QUEUE])
                }],
                &[Hook {
                    detail: Detail::Full,
                    ..tracepoint("block_unplug", kind::UNPLUG.code(), &[QUEUE, Bytes(4), Bytes(1)])
                }],
            ],
        },
        Subject {
            name: subject::TAG,
            is_wanted: block,
            fields: &[],
            needs: &[&[
                tracepoint("block_rq_tag_wait", kind::TAG_WAIT.code(), &[QUEUE]),
                hook(Entry, "tag_wait", "io_schedule", kind::TAG_WAIT.code(), &[]),
            ]],
        },
        Subject {
            name: subject::QOS,
            is_wanted: block,
            fields: &[Sleeps],
            needs: &[
                &[hook(Exit, "rq_qos_exit", "rq_qos_wait", kind::QOS_WAIT.code(), &[])],
                &[hook(Entry, "rq_qos_enter", "rq_qos_wait", 0, &[])],
                &[Hook {
                    is_optional: true,
                    ..hook(Exit, "iocost_exit", "ioc_rqos_throttle", kind::QOS_WAIT.code(), &[])
                }],
                &[Hook {
                    is_optional: true,
                    ..hook(Entry, "iocost_enter", "ioc_rqos_throttle", 0, &[])
                }],
            ],
        },
        Subject {
            name: subject::IO_MAX,
            is_wanted: block,
            fields: &[Workers],
            needs: &[
                &[
                    hook(Exit, "limit_exit", "__blk_throtl_bio", kind::LIMIT_PASSED.code(), &[BIO]),
                    hook(Exit, "limit_hold", "blk_throtl_bio", kind::LIMIT_MET.code(), &[BIO]),
                ],
                &[Hook {
                    is_optional: true,
                    ..hook(Entry, "limit_enter", "__blk_throtl_bio", kind::LIMIT_MET.code(), &[BIO])
                }],
            ],
        },
        Subject {
            name: subject::WRITEBACK,
            is_wanted: writeback,
            fields: &[Files, Writeback],
            needs: &[
                &[tracepoint("writeback_written", kind::PASS_END.code(), PASS)],
                &[tracepoint("writeback_start", kind::PASS_START.code(), PASS)],
            ],
        },
        Subject {
            name: subject::DIRTY,
            is_wanted: |families| writeback(families) || vfs(families),
            fields: &[Files, Writeback, DirtyLevels, Sleeps],
            needs: &[
                SWITCHES,
                &[
                    hook(
                        Tracepoint,
                        "dirty_pause_with_struct",
                        "balance_dirty_pages",
                        kind::DIRTY_PAUSE.code(),
                        &[
                            FLUSHER,
                            PointerTo("dirty_throttle_control"),
                            LONG,
                            LONG,
                            LONG,
                            LONG,
                            LONG,
                            LONG,
                        ],
                    ),
                    hook(
                        Tracepoint,
                        "dirty_pause_with_levels",
                        "balance_dirty_pages",
                        kind::DIRTY_PAUSE.code(),
                        &[
                            FLUSHER, LONG, LONG, LONG, LONG, LONG, LONG, LONG, LONG, LONG, LONG,
                            LONG,
                        ],
                    ),
                ],
            ],
        },
        Subject {
            name: subject::JOURNAL,
            is_wanted: |families| writeback(families) || vfs(families),
            fields: &[],
            needs: &[
                &[hook(
                    ModuleTracepoint,
                    "jbd2_run_stats",
                    "jbd2_run_stats",
                    kind::COMMIT.code(),
                    &[],
                )],
                &[hook(ModuleTracepoint, "jbd2_start_commit", "jbd2_start_commit", 0, &[])],
            ],
        },
        Subject {
            name: subject::OWNERS,
            is_wanted: writeback,
            fields: &[Files, Pages],
            needs: &[&[
                tracepoint(
                    "writeback_dirty_folio",
                    kind::DIRTIED.code(),
                    &[PointerTo("folio"), MAPPING],
                ),
                hook(
                    Tracepoint,
                    "writeback_dirty_folio",
                    "writeback_dirty_page",
                    kind::DIRTIED.code(),
                    &[PointerTo("page"), MAPPING],
                ),
            ]],
        },
        Subject {
            name: subject::VFS,
            is_wanted: vfs,
            fields: &[Files, Sleeps, Syscalls, Faults],
            needs: &[
                SWITCHES,
                &[tracepoint("sys_exit", kind::CALL.code(), &[REGISTERS, LONG])],
                &[tracepoint("sys_enter", 0, &[REGISTERS, LONG])],
            ],
        },
        Subject {
            name: subject::FAULTS,
            is_wanted: vfs,
            fields: &[Files, Sleeps, Syscalls, Faults],
            needs: &[
                SWITCHES,
                &[hook(Exit, "fault_exit", "handle_mm_fault", kind::CALL.code(), FAULT)],
                &[hook(Entry, "fault_enter", "handle_mm_fault", 0, FAULT)],
            ],
        },
        Subject {
            name: subject::LIBAIO,
            is_wanted: vfs,
            fields: &[Files, Syscalls],
            needs: &[
                &[hook(Entry, "libaio_complete", "aio_complete_rw", 0, &[IOCB, LONG])],
                &[hook(Entry, "libaio_read", "aio_read", 0, &[IOCB])],
                &[hook(Entry, "libaio_write", "aio_write", 0, &[IOCB])],
            ],
        },
        Subject {
            name: subject::IO_URING,
            is_wanted: vfs,
            fields: &[Files, Syscalls, Uring],
            needs: &[
                &[hook(RawTracepoint, "io_uring_complete", "io_uring_complete", 0, &[])],
                &[
                    hook(RawTracepoint, "io_uring_submit", "io_uring_submit_req", 0, URING_REQUEST),
                    hook(RawTracepoint, "io_uring_submit", "io_uring_submit_sqe", 0, URING_REQUEST),
                ],
            ],
        },
        Subject {
            name: subject::WAITS,
            is_wanted: |families| families.contains(&Family::Waits),
            fields: &[Sleeps, Waits],
            needs: &[
                &[tracepoint("sched_waking", kind::SLEEP.code(), &[TASK])],
                SWITCHES,
                &[hook(TaskList, "list_sleepers", "bpf_iter_task", 0, &[])],
            ],
        },
        Subject {
            name: subject::EXITS,
            is_wanted: |_| true,
            fields: &[Parents],
            needs: &[&[tracepoint("sched_process_exit", 0, &[])]],
        },
    ]
};

/// What the loss table calls the records of a kind.
pub fn record_name(kind: u8) -> &'static str {
    let hooks = SUBJECTS.iter().flat_map(|subject| subject.needs).copied().flatten();
    let not_by_hook = [
        (kind::LINK.code(), "bio_link"),
        (kind::VECTORS.code(), "bio_link"),
        (kind::CHAINED.code(), "bio_link"),
        (kind::DISK.code(), "disk_name"),
        (kind::PAGES.code(), "dirtier"),
        (kind::CALL.code(), "vfs"),
        (kind::COUNTED_CALL.code(), "vfs_histogram"),
        (kind::SLEEP.code(), "sleep"),
        (kind::WAKE.code(), "sleep"),
        (kind::RESUME.code(), "sleep"),
        (kind::CPU_WAIT.code(), "sleep"),
    ];
    let mut names = not_by_hook.into_iter().chain(hooks.map(|hook| (hook.kind, hook.target)));
    names.find(|&(code, _)| code == kind).map_or("unknown", |(_, name)| name)
}
