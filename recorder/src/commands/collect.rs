//! `iorec collect`: runs a collector until a signal ends it.

use bytesize::ByteSize;
use tokio::signal::unix::{SignalKind, signal};

use super::environment::{sudo_group, token_source};
use super::error::Error;
use super::flags::CollectFlags;
use super::systemd::Systemd;
use super::terminal::say;
use crate::collect::{Collector, Notice, Options};
use crate::error::SystemError;
use crate::notice::Notifier;

pub fn run(flags: &CollectFlags) -> Result<(), Error> {
    let options = Options {
        folder: flags.out.clone().ok_or(Error::NoCollectorFolder)?,
        group: sudo_group(),
        address: flags.listen,
        tls: flags.tls_cert.clone().zip(flags.tls_key.clone()),
        token: token_source(flags.token_file.as_deref()),
        is_insecure: flags.insecure,
        keep_bytes: flags.keep,
        max_file_bytes: flags.max_file,
        max_connections: flags.max_connections.into(),
    };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(SystemError::trying_to("start the collector"))?.block_on(serve(&options))
}

async fn serve(options: &Options) -> Result<(), Error> {
    let notifier = Notifier::new(|Notice::CannotStore { folder, cause }| {
        say!("iorec: warning: cannot store in {}: {cause}", folder.display());
    });
    let collector = Collector::bind(options, notifier).await?;
    let handle = |kind| signal(kind).map_err(SystemError::trying_to("handle signals"));
    let (mut interrupt, mut terminate) =
        (handle(SignalKind::interrupt())?, handle(SignalKind::terminate())?);
    let scheme = if options.tls.is_some() { "https" } else { "http" };
    say!("collecting on {scheme}://{} into {}", collector.address, options.folder.display());
    if let Some(size) = collector.file_system_bytes.filter(|&size| size < options.keep_bytes) {
        say!(
            "iorec: warning: --keep ({}) is more than the {} of the file system of {}\n  \
             It will be filled, and the oldest segments then deleted.",
            ByteSize(options.keep_bytes),
            ByteSize(size),
            options.folder.display()
        );
    }
    Systemd::ready();
    tokio::select! {
        () = collector.serve() => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}
