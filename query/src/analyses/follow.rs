//! `ioquery events --follow`: prints each segment's events as it appears.

use std::collections::{BTreeSet, HashMap};
use std::io::stdout;
use std::time::Duration;

use iorec_blktrace::ActionMask;
use jiff::tz::TimeZone;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::events::{Timeline, masked, query, require_one_host};
use super::filter::{Filter, Level};
use crate::cli::{EventsOptions, Format, Scope};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::{self, Output};
use crate::recording::Recording;
use crate::recording::listing::{Listed, Listing, Location};
use crate::time::Period;

const LOCAL_PAUSE: Duration = Duration::from_millis(100);
const REMOTE_PAUSE: Duration = Duration::from_secs(2);
/// Listing a large ring takes a while, and should leave the core mostly free.
const PAUSE_PER_LISTING: u32 = 4;

pub async fn run(options: &EventsOptions) -> Result<(), Error> {
    let (scope, source) = (&options.scope, &options.scope.source);
    if !matches!(source.format, Format::Table | Format::Csv) {
        return Err(Error::Usage(
            "that format has an end, which --follow has not; use table or csv".into(),
        ));
    }
    let location = Location::new(&source.recorded.recording)?;
    let mut follower = Follower {
        scope,
        output: Output::stdout(source.format)?,
        timeline: Timeline::new(options)?,
        masks: &options.masks,
        hosts: BTreeSet::new(),
        has_explained: false,
    };
    // By run, the next segment to print.
    let (mut next, mut period, mut is_first) =
        (HashMap::<String, i64>::new(), Period::ALWAYS, true);
    loop {
        let began = std::time::Instant::now();
        let listing = match Listing::read(&location) {
            Err(Error::Empty { .. }) if is_first && source.recorded.recording.is_dir() => None,
            Err(Error::Empty { .. } | Error::Missing(_)) if !is_first => None,
            listing => Some(listing?),
        };
        let pause = (began.elapsed() * PAUSE_PER_LISTING).max(if location.is_remote() {
            REMOTE_PAUSE
        } else {
            LOCAL_PAUSE
        });
        if let Some(listing) = listing {
            let newest =
                || listing.runs.iter().filter_map(|run| run.last()).map(|listed| &listed.name);
            if is_first && source.recorded.since.is_some() {
                period = Period::parse(
                    source.recorded.since.as_deref(),
                    None,
                    listing.span(false),
                    &TimeZone::system(),
                )?;
            } else if is_first {
                let latest_ns = listing.span(false).end_ns;
                next.extend(newest().map(|name| {
                    (name.run.clone(), name.sequence + i64::from(name.end_ns < latest_ns))
                }));
            }
            let is_new = |listed: &Listed| {
                next.get(&listed.name.run).is_none_or(|&next| listed.name.sequence >= next)
            };
            for run in &listing.runs {
                if let (Some(first), Some(expected)) =
                    (run.iter().find(|listed| is_new(listed)), next.get(&run[0].name.run))
                    && first.name.sequence > *expected
                {
                    output::report(
                        "warning",
                        format!("{} segments are missing here", first.name.sequence - expected),
                    );
                }
            }
            follower.print(Recording::read(&location, &listing, period, is_new)?).await?;
            next.extend(newest().map(|name| (name.run.clone(), name.sequence + 1)));
        }
        is_first = false;
        // This also notices a reader that has gone while there is nothing to print.
        if poll(
            &mut [PollFd::new(&stdout(), PollFlags::empty())],
            Timespec::try_from(pause).ok().as_ref(),
        ) == Ok(1)
        {
            return Ok(());
        }
    }
}

struct Follower<'a> {
    scope: &'a Scope,
    output: Output,
    timeline: Timeline,
    masks: &'a [ActionMask],
    hosts: BTreeSet<String>,
    has_explained: bool,
}

impl Follower<'_> {
    async fn print(&mut self, recording: Recording) -> Result<(), Error> {
        if recording.segments().next().is_none() {
            return Ok(());
        }
        let filter = match Filter::lenient(&self.scope.selection, &recording, Level::Block) {
            (filter, Some(unknown)) if !std::mem::replace(&mut self.has_explained, true) => {
                output::report("note", format!("so far, {unknown}"));
                filter
            }
            (filter, _) => filter,
        };
        let is_chosen = |host: &&str| {
            self.scope.selection.hosts.is_empty()
                || self.scope.selection.hosts.iter().any(|chosen| chosen == host)
        };
        self.hosts.extend(
            recording.segments().map(|segment| segment.host()).filter(is_chosen).map(str::to_owned),
        );
        let batches = Engine::over(recording, &self.scope.source.recorded)?
            .run_script(&query(&filter))
            .await?;
        if self.output.format == Format::Csv {
            self.output.print(masked(batches, self.masks)).await?;
            self.output.is_continuing = true;
            return Ok(());
        }
        require_one_host(self.hosts.len() > 1)?;
        self.timeline.print(batches, &mut self.output).await
    }
}
