//! Divides a recording into the pieces that each make one file of a table.
//!
//! A piece's files are named after its start, and a ledger entry follows them. So a piece that was
//! interrupted, or whose run had not ended, is replaced by the next export and never doubled.

use std::collections::HashMap;

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Summary, Trigger};

use super::subset::{self, Subset};
use crate::error::Error;
use crate::model::recording::listing::Listed;
use crate::model::recording::{Recording, WorkUnit};

pub const LEDGER: &str = "_pieces";

pub enum Content {
    Segments(Vec<WorkUnit>),
    Summaries(Vec<Listed>),
    Triggers(Vec<Listed>),
}

pub struct Piece {
    pub host: String,
    pub first: SegmentName,
    pub content: Content,
    /// `None` if more may come: its last segment has I/O in flight that a later one would end.
    pub ledger_entry: Option<String>,
}

/// By kind and run, the sequences that have been exported.
pub struct Ledger(HashMap<(String, String), Vec<(i64, i64)>>);

impl Ledger {
    pub fn of(entries: &[String]) -> Self {
        let mut ranges = HashMap::<_, Vec<_>>::new();
        for entry in entries {
            if let [kind, run, first, last] = entry.split('_').collect::<Vec<_>>()[..]
                && let (Ok(first), Ok(last)) = (first.parse(), last.parse())
            {
                ranges.entry((kind.to_owned(), run.to_owned())).or_default().push((first, last));
            }
        }
        Self(ranges)
    }

    /// The new items, in runs of consecutive ones that begin in one hour.
    fn group<'a, T>(
        &self,
        kind: &str,
        items: impl IntoIterator<Item = &'a T>,
        name: fn(&T) -> &SegmentName,
        is_final: fn(&T) -> bool,
    ) -> Vec<(SegmentName, Vec<T>, Option<String>)>
    where
        T: Clone + 'a,
    {
        let is_new = |item: &&T| {
            let ranges = self.0.get(&(kind.to_owned(), name(item).run.clone()));
            ranges
                .into_iter()
                .flatten()
                .all(|&(first, last)| !(first..=last).contains(&name(item).sequence))
        };
        let mut items: Vec<_> = items.into_iter().filter(is_new).cloned().collect();
        items.sort_by_cached_key(|item| (name(item).run.clone(), name(item).sequence));
        let are_joined = |a: &T, b: &T| {
            let (one, next) = (name(a), name(b));
            (&one.run, one.sequence + 1, one.folder()) == (&next.run, next.sequence, next.folder())
                && is_final(a)
                && is_final(b)
        };
        let piece = |items: &[T]| {
            let (first, last) = (name(&items[0]), name(&items[items.len() - 1]));
            let entry = format!("{kind}_{}_{}_{}", first.run, first.sequence, last.sequence);
            (first.clone(), items.to_vec(), is_final(&items[0]).then_some(entry))
        };
        items.chunk_by(are_joined).map(piece).collect()
    }

    pub fn new_pieces(&self, recording: &Recording, subset: &Subset) -> Result<Vec<Piece>, Error> {
        let mut pieces = Vec::new();
        let is_final = |unit: &WorkUnit| unit.next.is_some() || unit.segment.files.marker.is_last;
        for (first, units, ledger_entry) in
            self.group("segments", &recording.units, |unit| &unit.segment.files.name, is_final)
        {
            let host = units[0].segment.host().to_owned();
            pieces.push(Piece { host, first, content: Content::Segments(units), ledger_entry });
        }
        for (first, files, ledger_entry) in
            self.group("summaries", &recording.summaries, |file| &file.name, |_| true)
        {
            let row = first_row::<Summary>(&files, recording)?;
            pieces.extend(row.map(|row| Piece {
                host: row.host,
                first,
                content: Content::Summaries(files),
                ledger_entry,
            }));
        }
        for (first, files, ledger_entry) in
            self.group("triggers", &recording.triggers, |file| &file.name, |_| true)
        {
            let row = first_row::<Trigger>(&files, recording)?;
            pieces.extend(row.map(|row| Piece {
                host: row.host,
                first,
                content: Content::Triggers(files),
                ledger_entry,
            }));
        }
        pieces.retain(|piece| subset.has_host(&piece.host));
        Ok(pieces)
    }
}

fn first_row<R: iorec_schema::table::Row>(
    files: &[Listed],
    recording: &Recording,
) -> Result<Option<R>, Error> {
    files
        .iter()
        .find_map(|file| subset::read(file, recording).map(|mut rows| rows.pop()).transpose())
        .transpose()
}
