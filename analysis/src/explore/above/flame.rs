//! Blocked time by task and kernel stack.

use std::collections::HashMap;

use serde::Serialize;

use super::queries;
use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::kept::spans::{Panel, Spans};
use crate::explore::kept::store::Cancel;
use crate::explore::scope::Scope;

const MOST_STACKS: usize = 2000;

#[derive(Serialize)]
pub struct Flame {
    stacks: Vec<Stack>,
    left_out_ns: f64,
    sql: String,
}

#[derive(Serialize)]
struct Stack {
    /// The task's name, and then the functions from the outermost in.
    frames: Vec<String>,
    kind: String,
    is_kernel_thread: bool,
    blocked_ns: f64,
}

/// By the task's name, its stack, the kind of sleep, and whether it is a kernel thread.
type Sums = HashMap<(Option<String>, Option<String>, String, bool), f64>;

pub fn flame(explorer: &Explorer, scope: &Scope, cancel: &Cancel) -> Result<Flame, Error> {
    let recording = &*explorer.engine.recording;
    let period = scope.period(recording).within(recording.period);
    let add = |sums: &mut Sums, spans: &Spans| {
        let mut by_label = vec![0.0; spans.labels.len()];
        for (label, own, weight) in spans.each(recording, period) {
            by_label[label] += own.within(period).length_ns() as f64 * weight;
        }
        for (label, ns) in spans.labels.iter().zip(by_label) {
            if ns > 0.0 && label.panel == Panel::Waits && label.is_selected(scope) {
                let stack = label.place.as_ref().map(|place| place.stack.clone());
                let key =
                    (label.owner.comm.clone(), stack, label.name.clone(), label.is_kernel_thread);
                *sums.entry(key).or_default() += ns;
            }
        }
    };
    let mut sums = Sums::new();
    for part in explorer.scan_spans((scope, period, cancel), Sums::new, add)? {
        part.into_iter().for_each(|(key, ns)| *sums.entry(key).or_default() += ns);
    }
    let mut all = Vec::from_iter(sums);
    all.sort_by(|one, other| other.1.total_cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    let left_out = all.split_off(all.len().min(MOST_STACKS));
    let stacks = all.into_iter().map(|((comm, stack, kind, is_kernel_thread), ns)| {
        let functions = stack.as_deref().unwrap_or("[no stack]").rsplit(" < ");
        let frames = [comm.as_deref().unwrap_or("[unknown]")].into_iter().chain(functions);
        let frames = frames.map(str::to_owned).collect();
        Stack { frames, kind, is_kernel_thread, blocked_ns: ns.round() }
    });
    Ok(Flame {
        stacks: stacks.collect(),
        left_out_ns: left_out.iter().fold(0.0, |sum, (_, ns)| sum + ns).round(),
        sql: queries::flame(recording, scope, period),
    })
}
