//! Single I/Os, for a list or a point.

use std::sync::Arc;

use serde::Serialize;

use crate::explore::kept::ios::{Io, Ios, Legend, Row, State};
use crate::explore::party::Party;
use crate::explore::scope::Scope;
use crate::model::recording::Directory;

#[derive(Serialize)]
pub struct Listed {
    /// As text, since it can be too large for JavaScript's numbers.
    id: Option<String>,
    host: String,
    device: String,
    ts_us: i64,
    op: String,
    bytes: Option<u32>,
    pub felt_ns: Option<i64>,
    held_ns: Option<i64>,
    own_ns: Option<i64>,
    state: &'static str,
    error: Option<i16>,
    owner: Party,
    process: Option<String>,
    file: Option<String>,
}

#[derive(Clone)]
struct Found {
    legend: Arc<Legend>,
    row: Row,
    held_ns: f32,
}

/// The slowest of those that it is offered.
#[derive(Clone)]
pub struct Slowest {
    found: Vec<Found>,
    most: usize,
    /// None that is quicker can be among them.
    least_ns: f32,
}

impl Slowest {
    pub fn new(most: usize) -> Self {
        Self { found: Vec::new(), most, least_ns: 0.0 }
    }

    #[inline]
    pub fn offer(&mut self, ios: &Ios, io: Io) {
        if io.row.felt_ns >= self.least_ns {
            self.found.push(Found {
                legend: Arc::clone(&ios.legend),
                row: *io.row,
                held_ns: io.held_ns,
            });
            if self.found.len() > 2 * self.most {
                self.trim();
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.found.extend(other.found);
        self.least_ns = self.least_ns.max(other.least_ns);
        if self.found.len() > 2 * self.most {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.found.sort_by(|Found { row: one, .. }, Found { row: other, .. }| {
            let by_time = (one.start_us, one.id).cmp(&(other.start_us, other.id));
            other.felt_ns.total_cmp(&one.felt_ns).then(by_time)
        });
        if self.found.len() > self.most {
            self.least_ns = self.found[self.most].row.felt_ns;
            self.found.truncate(self.most);
        }
    }

    /// Whether none was left out.
    pub fn is_whole(&self) -> bool {
        self.found.len() <= self.most && self.least_ns == 0.0
    }

    pub fn list(mut self, scope: &Scope, directory: &Directory) -> Vec<Listed> {
        self.trim();
        self.found.iter().map(|found| found.listed(scope, directory)).collect()
    }
}

impl Found {
    fn listed(&self, scope: &Scope, directory: &Directory) -> Listed {
        let Self { legend, row, held_ns } = self;
        let sort = legend.sorts[row.sort as usize];
        let (context, owner) = (legend.context(sort), &legend.owners[sort.context as usize]);
        Listed {
            id: legend.id(row).map(|id| id.to_string()),
            host: legend.names.host.clone(),
            device: context.device.clone(),
            ts_us: row.start_us,
            op: legend.op(sort).to_owned(),
            bytes: legend.names.shows.extents.then_some(sort.bytes),
            felt_ns: (sort.state != State::Untimed).then_some(row.felt_ns as i64),
            held_ns: (*held_ns > 0.0).then_some(*held_ns as i64),
            own_ns: (!row.own_ns.is_nan()).then_some(row.own_ns as i64),
            state: match sort.state {
                State::Complete => "complete",
                State::InFlight => "in_flight",
                State::Timed | State::Untimed => "partial",
            },
            error: (sort.errno != 0).then_some(sort.errno),
            owner: scope.key_of(owner).party(owner, directory),
            process: owner.process(),
            file: context.row.file.clone(),
        }
    }
}
