//! `ioquery events --follow`: prints each segment's events as it appears.

use std::collections::BTreeSet;
use std::io::stdout;

use iorec_analysis::analyses::events;
use iorec_analysis::engine::Engine;
use iorec_analysis::formats::Header;
use iorec_analysis::model::recording::Follower;
use iorec_analysis::model::selection::Selection;
use iorec_analysis::model::unmatched::Unmatched;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::timeline::{Timeline, require_one_host};
use crate::cli::{EventsOptions, Format, Source};
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &EventsOptions) -> Result<(), Error> {
    let Source { recorded, format } = &options.scope.source;
    if !matches!(format, Format::Table | Format::Csv) {
        return Err(Error::usage(
            "that format has an end, which --follow has not; use table or csv",
        ));
    }
    let mut follower = Follower::new(&recorded.source(), &program.environment_for(recorded))?;
    let (mut output, mut timeline) = (program.output(*format)?, Timeline::new(program, options)?);
    let selection = Selection::from(&options.scope.selection);
    let (mut hosts, mut has_explained, mut has_checked) = (BTreeSet::new(), false, false);
    loop {
        if let Some(recording) = follower.poll()? {
            hosts.extend(selection.hosts_in(&recording).into_iter().map(str::to_owned));
            if !std::mem::replace(&mut has_checked, true) {
                let misses = Unmatched::find(&recording, &selection).misses;
                misses.iter().for_each(|miss| program.messages.note(format!("so far, {miss}")));
            }
            let (query, unknown) = events::query_so_far(&Engine::over(recording)?, &selection);
            if let Some(unknown) = unknown.filter(|_| !has_explained) {
                program.messages.note(format!("so far, {unknown}"));
                has_explained = true;
            }
            let batches = query.stream().await?;
            if output.is_for_people() {
                require_one_host(hosts.len() > 1)?;
                timeline.print(batches, &mut output).await?;
            } else {
                output.print(events::masked(batches, &options.masks)).await?;
                output.csv_header = Header::Without;
            }
        }
        program.messages.print_warnings();
        // This also notices a reader that has gone while there is nothing to print.
        let pause = Timespec::try_from(follower.pause()).ok();
        if poll(&mut [PollFd::new(&stdout(), PollFlags::empty())], pause.as_ref()) == Ok(1) {
            return Ok(());
        }
    }
}
