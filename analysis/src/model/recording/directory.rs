//! The names that the recorder found for cgroups.
//!
//! A path holds the ids of its pod and container, so it means the same in any segment of any host.

use iorec_schema::rows::NamedCgroup;
use iorec_segment::{ReadError, SegmentFiles};
use rustc_hash::FxHashMap;

use super::workload::Workload;

#[derive(Debug, Default)]
pub struct Directory(FxHashMap<String, NamedCgroup>);

impl Directory {
    pub fn read(files: &SegmentFiles) -> Result<Self, ReadError> {
        let rows = files.rows::<NamedCgroup>()?.into_iter();
        Ok(Self(rows.map(|row| (row.cgroup.clone(), row)).collect()))
    }

    /// A pod can have its name before its container does, so the fuller row stands.
    pub(crate) fn add(&mut self, other: Self) {
        let known = |row: &NamedCgroup| (row.container_name.is_some(), row.pod_name.is_some());
        for (path, row) in other.0 {
            if self.0.get(&path).is_none_or(|own| known(own) <= known(&row)) {
                self.0.insert(path, row);
            }
        }
    }

    /// A copy that also takes these paths for cgroups, and so names their units. A path alone does not
    /// tell: /etc/systemd/system/backup.service is a file.
    pub fn knowing<'a>(&self, cgroups: impl IntoIterator<Item = &'a str>) -> Self {
        let mut rows = self.0.clone();
        for path in cgroups.into_iter().filter(|path| path.starts_with('/')) {
            let unnamed = || NamedCgroup { cgroup: path.to_owned(), ..NamedCgroup::default() };
            rows.entry(path.to_owned()).or_insert_with(unnamed);
        }
        Self(rows)
    }

    pub(crate) fn workload(&self, cgroup: &str) -> Workload {
        Workload::of(cgroup, self.0.get(cgroup))
    }

    /// As the column `workload`.
    pub fn workload_name(&self, cgroup: &str) -> Option<String> {
        self.workload(cgroup).name
    }

    /// That, or else the path.
    pub fn name(&self, cgroup: &str) -> String {
        self.workload_name(cgroup).unwrap_or_else(|| cgroup.to_owned())
    }

    /// For a table's cell or other text for people: the same with a name for each word that is the path
    /// of a known cgroup that has one. `None` if there is no such word.
    pub fn in_place_of(&self, text: &str) -> Option<String> {
        let named = |word: &str| {
            let path = word.trim_end_matches([',', '.', ':']);
            Some(Workload::of(path, Some(self.0.get(path)?)).name? + &word[path.len()..])
        };
        text.split(' ').find_map(named)?;
        Some(
            Vec::from_iter(text.split(' ').map(|word| named(word).unwrap_or(word.into())))
                .join(" "),
        )
    }

    pub fn put_names_in(&self, text: &mut String) {
        if let Some(named) = self.in_place_of(text) {
            *text = named;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_cgroup_is_taken_for_a_unit() {
        let directory = Directory::default().knowing(["/system.slice/db.service"]);
        let named = directory.in_place_of("cat in /system.slice/db.service, on /etc/db.service");
        assert_eq!(named.unwrap(), "cat in db.service, on /etc/db.service");
    }
}
