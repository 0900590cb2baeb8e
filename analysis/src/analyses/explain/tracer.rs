//! Follows a call or an I/O down through the layers, one small query at a time.

use iorec_schema::subject;

use super::lookup::{self, Call, Io, Span, during};
use super::sleep_lookup::{self, Wait};
use super::steps::{MAX_LISTED, Steps};
use super::surroundings::LEAD_NS;
use super::{chain, root};
use crate::error::Error;
use crate::sql::literal;
use crate::text::{duration, size};

/// No real stack of devices is deeper, and a damaged recording must not loop.
const MAX_LAYERS: usize = 8;

pub struct Tracer<'a> {
    pub steps: Steps<'a>,
}

impl Tracer<'_> {
    pub async fn explain_slowest(
        &mut self,
        on_calls: &str,
        on_ios: &str,
        on_waits: &str,
    ) -> Result<(), Error> {
        let has_calls = self.steps.has(subject::VFS);
        let call = if has_calls { self.slowest_call(on_calls).await? } else { None };
        let io = self.slowest_ios(on_ios, 1).await?.pop();
        if self.steps.has(subject::WAITS) {
            let spans = call.iter().map(|call| &call.span).chain(io.iter().map(|io| &io.span));
            let longest_ns = spans.filter_map(|span| span.length_ns).max();
            let wait = self.steps.query(sleep_lookup::longest_outside_calls(on_waits)).await?.pop();
            if let Some(wait) = wait.filter(|wait: &Wait| wait.span.length_ns > longest_ns) {
                return self.wait(wait).await;
            }
        }
        match (call, io) {
            (Some(call), io)
                if io.as_ref().is_none_or(|io| call.span.length_ns >= io.span.length_ns) =>
            {
                let call = self.whole_call(call).await?;
                self.call(call).await
            }
            (_, Some(io)) => {
                let io = self.whole_io(io).await?;
                // The call has no row if it began before a bundle's period, or in a lost segment.
                let call = match io.vfs_id {
                    Some(id) => self.slowest_call(&format!("vfs_id = {id}")).await?,
                    None => None,
                };
                match call {
                    Some(call) => self.call(call).await,
                    None => self.io_without_call(io).await,
                }
            }
            (_, None) => Ok(()),
        }
    }

    pub async fn explain_call(&mut self, id: i64) -> Result<(), Error> {
        let call = self.slowest_call(&format!("vfs_id = {id}")).await?;
        let call = self.whole_call(call.ok_or(Error::UnknownCall(id))?).await?;
        self.call(call).await
    }

    pub async fn explain_io(&mut self, id: i64) -> Result<(), Error> {
        let io = self.slowest_ios(&format!("io_id = {id}"), 1).await?.pop();
        let io = self.whole_io(io.ok_or(Error::UnknownIo(id))?).await?;
        self.io_without_call(io).await
    }

    pub async fn explain_wait(&mut self, id: i64) -> Result<(), Error> {
        let wait = self.steps.query(sleep_lookup::waits(&format!("wait_id = {id}"))).await?.pop();
        self.wait(wait.ok_or(Error::UnknownWait(id))?).await
    }

    async fn wait(&mut self, mut wait: Wait) -> Result<(), Error> {
        if self.steps.leave_period()? {
            let same = format!("{} AND wait_id = {}", during(&wait.span, 0), wait.wait_id);
            wait = self.steps.query(sleep_lookup::waits(&same)).await?.pop().unwrap_or(wait);
        }
        chain::of_wait(&mut self.steps, wait).await
    }

    /// The same I/O, with the links and the length that the period may have cut.
    async fn whole_io(&mut self, io: Io) -> Result<Io, Error> {
        if !self.steps.leave_period()? {
            return Ok(io);
        }
        let same = format!("{} AND io_id = {}", during(&io.span, 0), io.io_id);
        Ok(self.slowest_ios(&same, 1).await?.pop().unwrap_or(io))
    }

    async fn whole_call(&mut self, call: Call) -> Result<Call, Error> {
        if !self.steps.leave_period()? {
            return Ok(call);
        }
        let same = format!("{} AND vfs_id = {}", during(&call.span, 0), call.vfs_id);
        Ok(self.slowest_call(&same).await?.unwrap_or(call))
    }

    async fn slowest_call(&mut self, condition: &str) -> Result<Option<Call>, Error> {
        Ok(self.steps.query(lookup::slowest_call(condition)).await?.pop())
    }

    async fn slowest_ios(&mut self, condition: &str, limit: usize) -> Result<Vec<Io>, Error> {
        self.steps
            .query(lookup::slowest_ios(&self.steps.engine().recording, condition, limit))
            .await
    }

    async fn call(&mut self, call: Call) -> Result<(), Error> {
        let Call { span, vfs_id, .. } = &call;
        let waits = [
            (call.io_wait_ns, "for I/O"),
            (call.journal_ns, "for the journal"),
            (call.throttled_ns, "throttled"),
        ];
        let explained_ns: Option<i64> =
            call.io_wait_ns.map(|_| waits.iter().filter_map(|wait| wait.0).sum());
        let rest =
            (span.length_ns.zip(explained_ns).map(|(all, explained)| all - explained), "otherwise");
        let parts = waits.into_iter().chain([rest]).filter_map(|(ns, what)| {
            Some(format!("{} {what}", duration(ns.filter(|&ns| ns > 0)? as f64)))
        });
        let failure =
            call.result.filter(|&result| result < 0).map(|result| format!("errno {}", -result));
        let details: Vec<_> = call.file.clone().into_iter().chain(failure).chain(parts).collect();
        let step = self.steps.add(0, &format!("{} call", span.what), span);
        step.pid = call.who.pid;
        (step.owner, step.bytes, step.vfs_id) = (call.who.name(), call.bytes, Some(*vfs_id));
        step.detail = Some(details.join(", "));

        let within = during(span, 0);
        if let Some(tid) = call.tid.filter(|_| call.throttled_ns != Some(0)) {
            self.throttles(1, &format!("{within} AND tid = {tid} AND kind IN ('dirty', 'io_max')"))
                .await?;
        }
        // A call can wait for I/O that was queued before it began, such as read-ahead.
        let around = during(span, LEAD_NS);
        let mut ios =
            self.slowest_ios(&format!("{around} AND vfs_id = {vfs_id}"), MAX_LISTED).await?;
        if let Some(id) = call.journal_id {
            let sql = lookup::commits(&format!("{around} AND journal_id = {id}"));
            for commit in self.steps.query::<Span>(sql).await? {
                self.steps.add(1, "journal commit", &commit).detail = Some(commit.what.clone());
                let its_own = format!(
                    "{} AND device = {} AND content = 'journal'",
                    during(&commit, 0),
                    literal(commit.device.as_deref().unwrap_or_default())
                );
                let written = self.slowest_ios(&its_own, MAX_LISTED).await?;
                let is_slowest = written.first().map(|io| io.span.length_ns)
                    >= ios.first().map(|io| io.span.length_ns);
                ios.retain(|io| written.iter().all(|other| other.io_id != io.io_id));
                if is_slowest {
                    let own = std::mem::take(&mut ios);
                    let at = self.steps.all.len() - 1;
                    let commit = self.steps.all.split_off(at);
                    self.list(1, own, false).await?;
                    self.steps.all.extend(commit);
                }
                self.list(2, written, is_slowest).await?;
            }
        }
        self.list(1, ios, true).await?;
        chain::of_call(&mut self.steps, &call).await
    }

    /// In order of time. Only the slowest, which is given first, is followed down.
    async fn list(
        &mut self,
        depth: usize,
        mut ios: Vec<Io>,
        is_followed: bool,
    ) -> Result<(), Error> {
        let Some(&Io { io_id: slowest, matches, .. }) = ios.first() else { return Ok(()) };
        let left_out = matches - ios.len() as i64;
        ios.sort_by_key(|io| (io.span.ts_ns, io.io_id));
        for io in ios {
            let (is_slowest, position) = (io.io_id == slowest, self.steps.all.len());
            match is_slowest && is_followed {
                true => self.descend(depth, io).await?,
                false => self.add_io(depth, &io),
            }
            if let Some(detail) =
                self.steps.all[position].detail.as_mut().filter(|_| is_slowest && left_out > 0)
            {
                *detail += &format!(", the slowest of {matches}");
            }
        }
        Ok(())
    }

    async fn throttles(&mut self, depth: usize, condition: &str) -> Result<(), Error> {
        let sql = lookup::longest_throttles(condition, MAX_LISTED);
        let mut waits: Vec<Span> = self.steps.query(sql).await?;
        waits.sort_by_key(|wait| wait.ts_ns);
        for wait in waits {
            self.steps.add(depth, &format!("{} throttle", wait.what), &wait);
        }
        Ok(())
    }

    async fn io_without_call(&mut self, io: Io) -> Result<(), Error> {
        let held = format!(
            "{} AND io_id = {} AND kind = 'io_max'",
            during(&io.span, 3_600_000_000_000),
            io.io_id
        );
        let span = io.span.clone();
        self.descend(0, io).await?;
        if self.steps.has(subject::IO_MAX) {
            // It comes before the I/O's Q, so its offset is negative.
            let stages = self.steps.all.split_off(1);
            self.throttles(1, &held).await?;
            self.steps.all.extend(stages);
        }
        root::without_sleep(&mut self.steps, &span).await
    }

    fn add_io(&mut self, depth: usize, io: &Io) {
        let details = [
            io.bytes.filter(|&bytes| bytes > 0).map(|bytes| size(bytes as f64)),
            io.sector.map(|sector| format!("sector {sector}")),
            io.content.clone(),
            io.error.filter(|&errno| errno != 0).map(|errno| format!("errno {errno}")),
        ];
        let step = self.steps.add(depth, &format!("{} I/O", io.span.what), &io.span);
        step.pid = io.who.pid;
        (step.owner, step.bytes, step.io_id) = (io.who.name(), io.bytes, Some(io.io_id));
        step.detail = Some(details.into_iter().flatten().collect::<Vec<_>>().join(", "));
    }

    /// Down to the lowest device, and then what was in the way where it spent the longest.
    async fn descend(&mut self, first_depth: usize, mut io: Io) -> Result<(), Error> {
        let recording = self.steps.engine().recording.clone();
        let (mut longest_ns, mut place) =
            (i64::MIN, (lookup::others(&recording, &io), io.span.clone()));
        for depth in first_depth..first_depth + MAX_LAYERS {
            self.add_io(depth, &io);
            self.add_stages(depth + 1, &io);
            let has_lower = self.steps.engine().recording.devices().iter().any(|(_, device)| {
                Some(&device.device) == io.span.device.as_ref() && device.lower.is_some()
            });
            let beneath = format!("{} AND parent_io_id = {}", during(&io.span, 0), io.io_id);
            let child = if has_lower { self.slowest_ios(&beneath, 1).await?.pop() } else { None };
            let own_ns = io.span.length_ns.unwrap_or(0)
                - child.as_ref().and_then(|child| child.span.length_ns).unwrap_or(0);
            if own_ns > longest_ns {
                (longest_ns, place) = (own_ns, (lookup::others(&recording, &io), io.span.clone()));
            }
            let Some(child) = child else { break };
            io = child;
        }
        let others = self.steps.query(place.0).await?;
        self.steps.add_others(first_depth + 1, &place.1, others);
        Ok(())
    }

    fn add_stages(&mut self, depth: usize, io: &Io) {
        let request_ns = io.q2g_ns.unwrap_or(0);
        let stages = [
            ("getting a request", 0, io.q2g_ns),
            ("in the queue", request_ns, io.q2d_ns.map(|ns| ns - request_ns)),
            ("in the device", io.q2d_ns.unwrap_or(0), io.d2c_ns),
        ];
        for (name, offset_ns, length_ns) in stages.into_iter().filter(|stage| stage.2.is_some()) {
            let Span { ts_ns, wall_us, .. } = io.span;
            let span = Span {
                ts_ns: ts_ns + offset_ns,
                wall_us: wall_us + offset_ns / 1000,
                length_ns,
                is_open: false,
                ..io.span.clone()
            };
            let flushes = io.flush_ns.filter(|&ns| ns > 0 && name == "in the device");
            self.steps.add(depth, name, &span).detail = flushes
                .map(|ns| format!("cache flushes took {} of the whole I/O", duration(ns as f64)));
        }
    }
}
