//! The cgroups of a whole recording. A file that cannot be read adds none: whatever reads its
//! segment's rows tells of that.

use std::collections::BTreeSet;
use std::sync::Arc;

use iorec_schema::readings::cgroups_in;
use iorec_segment::ReadError;

use super::directory::Directory;
use super::{Recording, Segment};

/// Segments whose rows are in memory at once.
const AT_ONCE: usize = 64;

impl Recording {
    pub fn directory(&self) -> &Arc<Directory> {
        self.directory.get_or_init(|| {
            let mut all = Directory::default();
            self.fold_segments(|segment| Directory::read(&segment.files), |more| all.add(more));
            Arc::new(all)
        })
    }

    /// It takes a read of every segment's contexts.
    pub(crate) fn cgroup_paths(&self) -> &BTreeSet<String> {
        self.cgroup_paths.get_or_init(|| {
            let read = |Segment { files, .. }: &Segment| {
                let (contexts, pressure) = (files.rows()?, files.rows()?);
                let paths = cgroups_in(&contexts, &pressure, &[]).into_iter();
                Ok(Vec::from_iter(paths.map(str::to_owned)))
            };
            let mut all = BTreeSet::new();
            self.fold_segments(read, |more| all.extend(more));
            all
        })
    }

    fn fold_segments<T: Send>(
        &self,
        read: impl Fn(&Segment) -> Result<T, ReadError> + Sync,
        mut add: impl FnMut(T),
    ) {
        let all = self.filled.pieces.iter().chain(self.units.iter().map(|unit| &unit.segment));
        for some in Vec::from_iter(all).chunks(AT_ONCE) {
            let found = self.location.in_parallel(some, |segment| read(segment).ok());
            found.into_iter().flatten().for_each(&mut add);
        }
    }
}
