//! A recording's thinned past on disk, which takes in each segment's piece and keeps to its budget.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iorec_schema::layout::SegmentName;
use iorec_schema::thinned::PIECE;
use iorec_segment::WriteError;

use crate::piece::Piece;
use crate::reduce::Grain;
use crate::tiers::{DAY_NS, TIERS};

/// A piece's grade is its tier times this, and one more for each time that it has been halved.
const GRADES_IN_A_TIER: i64 = 100;
/// Most of a smaller file is its footer.
const LEAST_HALVED_BYTES: u64 = 64 << 10;
/// Short segments are saved together, up to this time or so many rows.
const MOST_UNSAVED: (i64, usize) = (8_000_000_000, 64 << 10);

/// A piece's file.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub name: SegmentName,
    /// Allocated.
    pub bytes: u64,
}

impl Stored {
    pub(crate) fn new(name: SegmentName, file: &fs::Metadata) -> Self {
        Self { name, bytes: (file.blocks() * 512).max(file.len()) }
    }

    fn tier(&self) -> usize {
        ((self.name.sequence / GRADES_IN_A_TIER) as usize).min(TIERS.len() - 1)
    }

    /// Whether a target should have it beside the finest, to outlast them there and be quick to read.
    pub fn is_for_long(&self) -> bool {
        self.tier() >= 2 && self.name.sequence % GRADES_IN_A_TIER == 0
    }
}

#[derive(Debug)]
pub enum Change {
    /// It will take no more segments.
    Closed(Stored),
    /// It has replaced finer ones.
    Coarsened(Stored),
    Failed(Problem),
}

#[derive(Debug)]
pub enum Problem {
    Write(WriteError),
    Delete { file: PathBuf, cause: io::Error },
}

pub struct Past {
    root: PathBuf,
    budget_bytes: u64,
    keep_for_ns: i64,
    /// Oldest first, without the open one.
    stored: Vec<Stored>,
    /// The piece that takes the next segment, and its file as last written.
    open: Option<Piece>,
    open_file: Option<Stored>,
    /// The time and the rows that it has gained since.
    unsaved: (i64, usize),
    changes: Vec<Change>,
}

impl Past {
    /// `adopted` are what earlier runs left.
    pub fn new(root: &Path, budget_bytes: u64, keep_for_ns: i64, mut adopted: Vec<Stored>) -> Self {
        adopted.sort_by(|one, other| one.name.cmp(&other.name));
        let mut past = Self {
            root: root.to_owned(),
            budget_bytes,
            keep_for_ns,
            stored: Vec::new(),
            open: None,
            open_file: None,
            unsaved: (0, 0),
            changes: Vec::new(),
        };
        // A run that was killed may have written a piece, and not deleted those that it replaces.
        for piece in &adopted {
            match adopted.iter().any(|other| other.name.replaces(&piece.name)) {
                true => past.delete(piece),
                false => past.stored.push(piece.clone()),
            }
        }
        past
    }

    /// Oldest first.
    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        self.stored.iter().chain(&self.open_file)
    }

    pub fn bytes(&self) -> u64 {
        self.files().map(|piece| piece.bytes).sum()
    }

    /// What has happened since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    /// Takes the next segment's piece.
    pub fn add(&mut self, mut next: Piece) {
        next.place_pressure();
        if self.open.as_ref().is_some_and(|open| !open.can_be_followed_by(&next)) {
            self.close();
        }
        self.unsaved.0 += next.marker.end_ts_ns - next.marker.start_ts_ns;
        self.unsaved.1 += next.contexts.len() + next.io_totals.len() + next.kept_rows();
        let open = match &mut self.open {
            Some(open) => {
                open.append(next);
                open
            }
            none => none.insert(next),
        };
        let marker = &open.marker;
        if marker.is_last || marker.end_ts_ns - marker.start_ts_ns >= TIERS[0].span_ns {
            self.close();
        } else if self.unsaved.0 >= MOST_UNSAVED.0 || self.unsaved.1 >= MOST_UNSAVED.1 {
            self.save();
        }
    }

    /// Writes the open piece as far as it has come, long before its segments leave the ring.
    fn save(&mut self) {
        let Some(mut open) = self.open.take_if(|_| std::mem::take(&mut self.unsaved) != (0, 0))
        else {
            return;
        };
        open.reduce(TIERS[0].grain(self.budget_bytes));
        if let Some(file) = self.write(&open, 0)
            && let Some(earlier) = self.open_file.replace(file.clone())
            && earlier.name != file.name
        {
            self.delete(&earlier);
        }
        self.open = Some(open);
    }

    fn close(&mut self) {
        self.save();
        self.open = None;
        if let Some(file) = self.open_file.take() {
            self.changes.push(Change::Closed(file.clone()));
            self.stored.push(file);
        }
    }

    /// Coarsens what has come of age by then, on the wall clock, and keeps to the limits.
    pub fn age(&mut self, now_ns: i64) {
        for (tier, rules) in TIERS.iter().enumerate().skip(1) {
            let (span_ns, age_ns) = (rules.span_ns, rules.age_ns);
            let group = |piece: &Stored| piece.name.start_ns.div_euclid(span_ns);
            let is_due = |piece: &Stored| {
                piece.tier() == tier - 1 && (group(piece) + 1) * span_ns + age_ns <= now_ns
            };
            let due = Vec::from_iter(self.stored.iter().filter(|piece| is_due(piece)).cloned());
            for pieces in due.chunk_by(|one, next| group(one) == group(next)) {
                let grain = rules.grain(self.budget_bytes);
                self.join(pieces, grain, tier as i64 * GRADES_IN_A_TIER);
            }
        }
        while self.stored.first().is_some_and(|it| now_ns - it.name.end_ns > self.keep_for_ns) {
            self.delete_oldest();
        }
        self.fit(now_ns);
    }

    /// Within a day, detail goes before time does.
    fn fit(&mut self, now_ns: i64) {
        let mut unreadable = Vec::new();
        while self.bytes() > self.budget_bytes
            && let Some(oldest) = self.stored.first()
        {
            let may_halve = |piece: &&Stored| {
                piece.bytes >= LEAST_HALVED_BYTES
                    && (piece.name.sequence + 1) % GRADES_IN_A_TIER > 0
                    && !unreadable.contains(*piece)
            };
            let largest = self.stored.iter().filter(may_halve).max_by_key(|piece| piece.bytes);
            let is_of_today = now_ns - oldest.name.end_ns < DAY_NS;
            let (largest, before) = (largest.filter(|_| is_of_today).cloned(), self.bytes());
            if let Some(piece) = largest {
                let grain = TIERS[piece.tier()].grain(self.budget_bytes);
                let grain = Grain { bytes: piece.bytes / 2, ..grain };
                if !self.join(std::slice::from_ref(&piece), grain, piece.name.sequence + 1) {
                    unreadable.push(piece);
                    continue;
                }
            }
            if self.bytes() >= before {
                self.delete_oldest();
            }
        }
    }

    /// Replaces the pieces with as few as they can be joined into. One that cannot be read is left as
    /// it is, as it may be a newer release's. Returns false if there was one.
    fn join(&mut self, pieces: &[Stored], grain: Grain, grade: i64) -> bool {
        let (mut joined, mut are_readable) = (None::<(Piece, Vec<Stored>)>, true);
        for stored in pieces {
            let next = match Piece::read(&self.root, &stored.name) {
                Ok(next) => next,
                Err(error) if error.is_not_found() => {
                    self.stored.retain(|piece| piece != stored);
                    continue;
                }
                Err(_) => {
                    are_readable = false;
                    continue;
                }
            };
            if let Some((piece, parts)) = joined.take_if(|(one, _)| !one.can_be_followed_by(&next))
            {
                self.replace(&parts, &piece, grade);
            }
            let (piece, parts) = match &mut joined {
                Some(joined) => {
                    joined.0.append(next);
                    joined
                }
                none => none.insert((next, Vec::new())),
            };
            piece.reduce(grain);
            parts.push(stored.clone());
        }
        if let Some((piece, parts)) = joined {
            self.replace(&parts, &piece, grade);
        }
        are_readable
    }

    fn replace(&mut self, parts: &[Stored], piece: &Piece, grade: i64) {
        let Some(file) = self.write(piece, grade) else { return };
        parts.iter().for_each(|part| self.delete(part));
        let position = self.stored.iter().position(|piece| parts.contains(piece)).unwrap_or(0);
        self.stored.retain(|piece| !parts.contains(piece));
        self.stored.insert(position, file.clone());
        self.changes.push(Change::Coarsened(file));
    }

    fn write(&mut self, piece: &Piece, grade: i64) -> Option<Stored> {
        let name = piece.name(grade);
        let path = self.root.join(name.path(PIECE));
        let written = piece.write(&self.root, &name).and_then(|()| {
            fs::metadata(&path).map_err(|cause| WriteError { path: path.clone(), cause })
        });
        let file =
            written.map_err(|error| self.changes.push(Change::Failed(Problem::Write(error))));
        file.ok().map(|file| Stored::new(name, &file))
    }

    fn delete_oldest(&mut self) {
        let oldest = self.stored.remove(0);
        self.delete(&oldest);
    }

    fn delete(&mut self, piece: &Stored) {
        let file = self.root.join(piece.name.path(PIECE));
        match fs::remove_file(&file) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                self.changes.push(Change::Failed(Problem::Delete { file, cause }));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
