//! One timeline: the events where there are any, and the thinned past for the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Recording;
use super::filled::Filled;
use super::pieces::choose;
use crate::error::Error;
use crate::model::periods::Periods;
use crate::time::{Moment, Period};
use crate::warning::Warning;

impl Recording {
    /// The same, with the thinned past where its events are gone.
    pub fn with_past(mut self) -> Result<Self, Error> {
        let mut runs = BTreeMap::<&str, Vec<(i64, i64)>>::new();
        for name in self.units.iter().map(|unit| &unit.segment.files.name) {
            runs.entry(&name.run).or_default().push((name.start_ns, name.end_ns));
        }
        let runs =
            BTreeMap::from_iter(runs.into_iter().map(|(run, all)| (run, Periods::from_iter(all))));
        let lacks_events = |run: &str, period: Period| {
            let asked = period.within(self.period);
            let covered_ns = runs
                .get(run)
                .map_or(0, |it| it.within(asked.start_ns, asked.end_ns.max(asked.start_ns)));
            covered_ns < asked.length_ns()
        };
        let is_needed = choose(&self.pieces, self.period).iter().any(|piece| {
            let name = &piece.name;
            lacks_events(&name.run, Period { start_ns: name.start_ns, end_ns: name.end_ns })
        });
        if !is_needed {
            return Ok(self);
        }
        let mut filled = Filled::default();
        for piece in self.past()?.units.iter().map(|unit| &unit.segment) {
            let windows = piece.windows.iter().copied();
            let needed =
                Vec::from_iter(windows.filter(|&it| lacks_events(&piece.files.name.run, it)));
            if !needed.is_empty() {
                filled.pieces.push(Arc::clone(piece));
                let drift_ns = piece.files.marker.wall_drift_ns;
                let steady = |it: &Period| Period {
                    start_ns: it.start_ns - drift_ns,
                    end_ns: it.end_ns - drift_ns,
                };
                filled
                    .steady_spans
                    .entry(piece.host().to_owned())
                    .or_default()
                    .extend(needed.iter().map(steady));
                filled.spans.entry(piece.host().to_owned()).or_default().extend(needed);
            }
        }
        for spans in filled.spans.values_mut().chain(filled.steady_spans.values_mut()) {
            spans.sort_by_key(|span| span.start_ns);
            spans.dedup_by(|next, span| {
                let is_joined = next.start_ns <= span.end_ns;
                span.end_ns = span.end_ns.max(if is_joined { next.end_ns } else { span.end_ns });
                is_joined
            });
        }
        self.filled = filled;
        Ok(self)
    }

    /// The same without what the thinned past fills in.
    pub(crate) fn events_only(&self) -> Self {
        Self { units: self.units.clone(), lead: self.lead.clone(), ..self.without_content() }
    }

    pub fn has_events(&self) -> bool {
        self.event_segments().next().is_some()
    }

    /// The times of that host that have events.
    pub(crate) fn with_events(&self, host: &str) -> Periods {
        let own = self.event_segments().filter(|segment| segment.host() == host);
        own.map(|segment| (segment.period().start_ns, segment.period().end_ns)).collect()
    }

    /// For an answer that draws on it.
    pub(crate) fn warn_of_thinned_past(&self) {
        self.environment.warnings.add(self.thinned_warning());
    }

    /// One for all hosts: where detail is reduced, and what that rules out.
    pub(super) fn thinned_warning(&self) -> Option<Warning> {
        let spans = self.filled.spans.values().flatten().map(|span| span.within(self.period));
        let windows = self.filled.pieces.iter().flat_map(|piece| {
            piece.windows.iter().filter(|&&window| self.filled.covers(piece.host(), window))
        });
        let (zone, hosts) = (&self.environment.zone, &self.filled.spans);
        Some(Warning::Thinned {
            hosts: hosts.keys().cloned().collect(),
            since: Moment::new(spans.clone().map(|span| span.start_ns).min()?, zone),
            until: Moment::new(spans.map(|span| span.end_ns).max()?, zone),
            has_breaks: hosts.values().any(|spans| spans.len() > 1),
            longest_window_ns: windows.clone().map(|window| window.length_ns()).max()?,
            is_cut: windows.clone().any(|&window| window.within(self.period) != window),
        })
    }
}
