#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Host,
    Process,
    /// With the containers, pods and units that they name.
    Cgroup,
    /// Paths, with their mount points.
    File,
    /// Device-mapper, LVM, RAID and cloud names.
    Volume,
    /// Serial numbers and WWIDs.
    Serial,
}

impl NameKind {
    pub const ALL: &[Self] =
        &[Self::Host, Self::Process, Self::Cgroup, Self::File, Self::Volume, Self::Serial];

    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Process => "process",
            Self::Cgroup => "cgroup",
            Self::File => "file",
            Self::Volume => "volume",
            Self::Serial => "serial",
        }
    }
}
