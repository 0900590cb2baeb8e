//! Turns the flags and the environment into a session's options.

use crate::commands::environment::{aws_environment, sudo_group, token_source};
use crate::commands::flags::RecordFlags;
use crate::session::rules::TriggerOptions;
use crate::{session, store, upload};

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
            uploads_only_snapshots: flags.upload_only_snapshots,
        },
        upload: flags.upload.clone().map(|url| upload::Options {
            url,
            token: token_source(flags.token_file.as_deref()),
            tls_ca: flags.tls_ca.clone(),
            aws: aws_environment(),
        }),
    }
}
