//! Follows a call or an I/O down through the layers, one small query at a time.

use serde::de::DeserializeOwned;

use iorec_schema::activity::FileCall;

use super::lookup::{self, Call, Io, Other, Span, during};
use super::step::Step;
use super::surroundings::{LEAD_NS, engine_around};
use crate::engine::Engine;
use crate::error::Error;
use crate::sql::{literal, op_is_among};
use crate::text::{duration, size};

/// Of one kind under one call, only the longest are listed.
const MAX_LISTED: usize = 4;
/// No real stack of devices is deeper, and a damaged recording must not loop.
const MAX_LAYERS: usize = 8;
const OUTSIDE_PERIOD: &str = "-- Run this one without --since and --until.\n";

pub struct Tracer<'a> {
    in_period: &'a Engine,
    /// Takes over once it is known what to explain.
    pub around: Option<Engine>,
    pub steps: Vec<Step>,
    pub queries: Vec<String>,
    /// Where the first step began, on the steady clock.
    origin_ns: i64,
}

impl<'a> Tracer<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            in_period: engine,
            around: None,
            steps: Vec::new(),
            queries: Vec::new(),
            origin_ns: 0,
        }
    }

    pub async fn explain_slowest(&mut self, on_calls: &str, on_ios: &str) -> Result<(), Error> {
        let has_calls = self.engine().recording.has_any(iorec_schema::subject::VFS);
        let on_calls = format!("{on_calls} AND NOT {}", op_is_among(FileCall::PATIENT));
        let call = if has_calls { self.slowest_call(&on_calls).await? } else { None };
        let io = self.slowest_ios(on_ios, 1).await?.pop();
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

    fn engine(&self) -> &Engine {
        self.around.as_ref().unwrap_or(self.in_period)
    }

    /// Whether there is more to see from here on than the period.
    fn leave_period(&mut self) -> Result<bool, Error> {
        self.around = engine_around(self.in_period)?;
        Ok(self.around.is_some())
    }

    /// The same I/O, with the links and the length that the period may have cut.
    async fn whole_io(&mut self, io: Io) -> Result<Io, Error> {
        if !self.leave_period()? {
            return Ok(io);
        }
        let same = format!("{} AND io_id = {}", during(&io.span, 0), io.io_id);
        Ok(self.slowest_ios(&same, 1).await?.pop().unwrap_or(io))
    }

    async fn whole_call(&mut self, call: Call) -> Result<Call, Error> {
        if !self.leave_period()? {
            return Ok(call);
        }
        let same = format!("{} AND vfs_id = {}", during(&call.span, 0), call.vfs_id);
        Ok(self.slowest_call(&same).await?.unwrap_or(call))
    }

    async fn query<T: DeserializeOwned>(&mut self, sql: String) -> Result<Vec<T>, Error> {
        let rows = self.engine().answer(&sql).await?.parse();
        let note = if self.around.is_some() { OUTSIDE_PERIOD } else { "" };
        self.queries.push(format!("{note}{}", sql.trim_end()));
        rows
    }

    async fn slowest_call(&mut self, condition: &str) -> Result<Option<Call>, Error> {
        Ok(self.query(lookup::slowest_call(condition)).await?.pop())
    }

    async fn slowest_ios(&mut self, condition: &str, limit: usize) -> Result<Vec<Io>, Error> {
        self.query(lookup::slowest_ios(&self.engine().recording, condition, limit)).await
    }

    /// Adds a step for the span, and returns it for its details.
    fn add(&mut self, depth: usize, step: &str, span: &Span) -> &mut Step {
        if self.steps.is_empty() {
            self.origin_ns = span.ts_ns;
        }
        self.steps.push_mut(Step {
            host: span.host.clone(),
            depth,
            step: step.to_owned(),
            device: span.device.clone(),
            ts: span.wall_us * 1000,
            offset_ns: span.ts_ns - self.origin_ns,
            dur_ns: span.length_ns,
            is_open: span.is_open,
            ..Step::default()
        })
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
        let step = self.add(0, &format!("{} call", span.what), span);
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
            for commit in self.query::<Span>(sql).await? {
                self.add(1, "journal commit", &commit).detail = Some(commit.what.clone());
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
                    let at = self.steps.len() - 1;
                    let commit = self.steps.split_off(at);
                    self.list(1, own, false).await?;
                    self.steps.extend(commit);
                }
                self.list(2, written, is_slowest).await?;
            }
        }
        self.list(1, ios, true).await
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
            let (is_slowest, position) = (io.io_id == slowest, self.steps.len());
            match is_slowest && is_followed {
                true => self.descend(depth, io).await?,
                false => self.add_io(depth, &io),
            }
            if let Some(detail) =
                self.steps[position].detail.as_mut().filter(|_| is_slowest && left_out > 0)
            {
                *detail += &format!(", the slowest of {matches}");
            }
        }
        Ok(())
    }

    async fn throttles(&mut self, depth: usize, condition: &str) -> Result<(), Error> {
        let sql = lookup::longest_throttles(condition, MAX_LISTED);
        let mut waits: Vec<Span> = self.query(sql).await?;
        waits.sort_by_key(|wait| wait.ts_ns);
        for wait in waits {
            self.add(depth, &format!("{} throttle", wait.what), &wait);
        }
        Ok(())
    }

    async fn io_without_call(&mut self, io: Io) -> Result<(), Error> {
        let held = format!(
            "{} AND io_id = {} AND kind = 'io_max'",
            during(&io.span, 3_600_000_000_000),
            io.io_id
        );
        self.descend(0, io).await?;
        if self.engine().recording.has_any(iorec_schema::subject::IO_MAX) {
            // It comes before the I/O's Q, so its offset is negative.
            let stages = self.steps.split_off(1);
            self.throttles(1, &held).await?;
            self.steps.extend(stages);
        }
        Ok(())
    }

    fn add_io(&mut self, depth: usize, io: &Io) {
        let details = [
            (io.bytes > 0).then(|| size(io.bytes as f64)),
            io.sector.map(|sector| format!("sector {sector}")),
            io.content.clone(),
            io.error.filter(|&errno| errno != 0).map(|errno| format!("errno {errno}")),
        ];
        let step = self.add(depth, &format!("{} I/O", io.span.what), &io.span);
        (step.owner, step.bytes, step.io_id) = (io.who.name(), Some(io.bytes), Some(io.io_id));
        step.detail = Some(details.into_iter().flatten().collect::<Vec<_>>().join(", "));
    }

    /// Down to the lowest device, and then what was in the way where it spent the longest.
    async fn descend(&mut self, first_depth: usize, mut io: Io) -> Result<(), Error> {
        let (mut longest_ns, mut place) = (i64::MIN, (lookup::others(&io), io.span.clone()));
        for depth in first_depth..first_depth + MAX_LAYERS {
            self.add_io(depth, &io);
            self.add_stages(depth + 1, &io);
            let has_lower = self.engine().recording.devices().iter().any(|(_, device)| {
                Some(&device.device) == io.span.device.as_ref() && device.lower.is_some()
            });
            let beneath = format!("{} AND parent_io_id = {}", during(&io.span, 0), io.io_id);
            let child = if has_lower { self.slowest_ios(&beneath, 1).await?.pop() } else { None };
            let own_ns = io.span.length_ns.unwrap_or(0)
                - child.as_ref().and_then(|child| child.span.length_ns).unwrap_or(0);
            if own_ns > longest_ns {
                (longest_ns, place) = (own_ns, (lookup::others(&io), io.span.clone()));
            }
            let Some(child) = child else { break };
            io = child;
        }
        let (sql, span) = (place.0, Span { length_ns: None, is_open: false, ..place.1 });
        for other in self.query::<Other>(sql).await? {
            let step = self.add(first_depth + 1, &other.place, &span);
            (step.owner, step.detail) = (other.who.name(), Some(other.op));
            (step.ios, step.bytes) = (Some(other.ios), Some(other.bytes));
        }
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
            self.add(depth, name, &span).detail = flushes
                .map(|ns| format!("cache flushes took {} of the whole I/O", duration(ns as f64)));
        }
    }
}
