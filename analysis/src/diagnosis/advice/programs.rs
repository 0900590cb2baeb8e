//! The setting by which a well-known program paces its own background work.

use super::{Advice, text};
use crate::diagnosis::case::Case;

/// Part of the culprit's role or name, and what to do about it.
const PACING: [(&str, &str); 5] = [
    (
        "checkpointer",
        "Spread PostgreSQL's checkpoints: raise max_wal_size and checkpoint_completion_target, and \
         avoid CHECKPOINT and --checkpoint=fast under load. Or put pg_wal on a disk of its own.",
    ),
    ("pg_basebackup", "Give pg_basebackup --max-rate, or have it write to another disk."),
    ("walsender", "If this is a base backup, give it --max-rate, or take it from a standby."),
    ("autovacuum", "Pace autovacuum with a higher autovacuum_vacuum_cost_delay."),
    ("rocksdb:", "Pace RocksDB's flushes and compactions with rate_limiter and bytes_per_sync."),
];

pub fn pace_program(case: &Case) -> Option<Advice> {
    let name = case.process.as_ref()?.comm.as_deref()?;
    PACING.iter().find(|(part, _)| name.contains(part)).map(|(_, how)| text(how))
}
