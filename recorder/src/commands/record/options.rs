//! Turns the flags and the environment into a session's options.

use std::time::Duration;

use crate::commands::environment::{aws_environment, sudo_group, token_source};
use crate::commands::flags::RecordFlags;
use crate::session::rules::TriggerOptions;
use crate::store::UploadScope;
use crate::{alert, session, store, upload};

const KEEP_THINNED_FOR: Duration = Duration::from_secs(30 * 86_400);

pub fn session_options(flags: &RecordFlags) -> session::Options {
    session::Options {
        devices: flags.devices.clone(),
        cgroup: flags.cgroup.clone(),
        allows_feedback: flags.allow_feedback,
        host_name: flags.host_name.clone(),
        families: flags.probes.iter().map(|&family| family.into()).collect(),
        detail: flags.detail.into(),
        vfs_min: flags.vfs_min,
        wait_min: flags.wait_min,
        cpu_percent: flags.cpu_budget.0,
        buffer_bytes: flags.buffer,
        rotate: flags.rotate,
        triggers: TriggerOptions {
            rules: flags.snapshot_on.clone(),
            before: flags.snapshot_before,
            after: flags.snapshot_after,
            cooldown: flags.snapshot_cooldown,
        },
        store: store::Options {
            folder: flags.out.clone(),
            group: sudo_group(),
            segment_bytes: flags.rotate_size,
            keep_bytes: flags.keep,
            keep_for: flags.keep_for,
            keep_summaries_for: flags.keep_summaries_for,
            snapshot_bytes: flags.keep_snapshots,
            thinned_bytes: flags.keep_thinned,
            // It names files and processes, which a limit on age may be there to forget.
            keep_thinned_for: flags.keep_thinned_for.or(flags.keep_for).unwrap_or(KEEP_THINNED_FOR),
            upload_scope: match (flags.upload_only_snapshots, flags.upload_only_thinned) {
                (_, true) => UploadScope::Thinned,
                (true, _) => UploadScope::Snapshots,
                _ => UploadScope::All,
            },
        },
        upload: flags.upload.clone().map(|url| upload::Options {
            url,
            token: token_source(flags.token_file.as_deref()),
            tls_ca: flags.tls_ca.clone(),
            aws: aws_environment(),
        }),
    }
}

pub fn alert_options(flags: &RecordFlags) -> alert::Options {
    alert::Options { command: flags.on_snapshot.clone(), webhook: flags.snapshot_webhook.clone() }
}
