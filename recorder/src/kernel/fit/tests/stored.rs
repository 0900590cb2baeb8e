//! The kernels in recorder/btf, whose README says how to refresh them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use iorec_abi::config::Offsets;

use crate::host::facts::KernelSettings;
use crate::kernel::error::Error;
use crate::kernel::families::{Detail, Family};
use crate::kernel::fit::older::PARTITION_STRUCT;
use crate::kernel::fit::{
    CAST_FUNCTION, CAST_STRUCT, ENUMERATORS, Fit, IO_WAIT_BIT, MEMORY_STALL_BIT, SIZED_STRUCTS,
    spellings,
};
use crate::kernel::hooks::{Attachment, SUBJECTS};

pub const KERNELS: [&str; 6] = ["5.10", "5.10-arm64", "6.1", "6.12", "6.12-arm64", "7.3"];
pub const SETTINGS: KernelSettings = KernelSettings {
    architecture: "x86_64",
    page_bytes: 4096,
    is_io_on_cgroup_v2: true,
    has_jit: true,
};

/// All that the fitting asks of BTF, as lookups.txt spells it.
fn lookups() -> BTreeSet<String> {
    let mut all = BTreeSet::from([
        format!("bit {} {}", IO_WAIT_BIT.0, IO_WAIT_BIT.1),
        format!("bit {} {}", MEMORY_STALL_BIT.0, MEMORY_STALL_BIT.1),
        format!("function {CAST_FUNCTION}"),
        format!("size {CAST_STRUCT}"),
        format!("size {PARTITION_STRUCT}"),
    ]);
    all.extend(SIZED_STRUCTS.map(|(_, name)| format!("size {name}")));
    all.extend(ENUMERATORS.map(|prefix| format!("enumerators {prefix}")));
    Offsets::resolve(|_, structure, paths, _| {
        all.extend(spellings(structure, paths).map(|(name, path)| format!("field {name} {path}")));
        0
    });
    let hooks = SUBJECTS.iter().flat_map(|subject| subject.needs).copied().flatten();
    all.extend(hooks.filter_map(|hook| match hook.attachment {
        Attachment::Tracepoint | Attachment::RawTracepoint => {
            Some(format!("tracepoint {}", hook.target))
        }
        Attachment::Entry | Attachment::Exit | Attachment::TaskList => {
            Some(format!("function {}", hook.target))
        }
        Attachment::ModuleTracepoint => None,
    }));
    all
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("btf").join(file)
}

/// A type that was left out of a stale file would pass for one that the kernel lacks.
fn assert_current<'a>(file: &str, listed: impl Iterator<Item = &'a str>) {
    let (needed, listed) = (lookups(), listed.map(str::to_owned).collect::<BTreeSet<_>>());
    let lines = |a: &BTreeSet<String>, b| Vec::from_iter(a.difference(b).cloned()).join("\n");
    assert!(
        needed == listed,
        "recorder/btf/{file} is stale: see the README beside it.\nIt lacks:\n{}\nIt need not have:\n{}",
        lines(&needed, &listed),
        lines(&listed, &needed),
    );
}

pub struct StoredKernel {
    pub version: &'static str,
    pub btf: Vec<u8>,
    /// What bpftool says to each lookup.
    pub answers: BTreeMap<String, String>,
}

impl StoredKernel {
    pub fn load(version: &'static str) -> Self {
        assert_current("lookups.txt", fs::read_to_string(path("lookups.txt")).unwrap().lines());
        let file = format!("{version}.txt");
        let text = fs::read_to_string(path(&file)).unwrap();
        let answers: BTreeMap<_, _> = (text.lines().filter_map(|line| line.split_once(": ")))
            .map(|(lookup, answer)| (lookup.to_owned(), answer.to_owned()))
            .collect();
        assert_current(&file, answers.keys().map(String::as_str));
        Self { version, btf: fs::read(path(&format!("{version}.btf"))).unwrap(), answers }
    }

    pub fn all() -> [Self; KERNELS.len()] {
        KERNELS.map(Self::load)
    }

    /// Synthetic: the same kernel, in which nothing has that name.
    pub fn without(mut self, name: &str) -> Self {
        let text = format!("\0{name}\0");
        let start = self.btf.windows(text.len()).position(|bytes| bytes == text.as_bytes());
        self.btf[start.expect("the kernel has that name") + 1] = b'?';
        self
    }

    pub fn fit(&self, families: &[Family], detail: Detail) -> Result<Fit, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &self.btf).unwrap();
        let architecture = if self.version.ends_with("arm64") { "aarch64" } else { "x86_64" };
        Fit::from_file(file.path(), KernelSettings { architecture, ..SETTINGS }, families, detail)
    }

    pub fn fit_all(&self) -> Result<Fit, Error> {
        self.fit(&Family::ALL, Detail::Full)
    }

    /// The first number in bpftool's answer, unless that is "absent".
    pub fn number(&self, lookup: &str) -> Option<u32> {
        self.answers[lookup].split(' ').next()?.parse().ok()
    }

    pub fn enumerator(&self, name: &str) -> Option<u32> {
        let mut words = self.answers.values().flat_map(|answer| answer.split(' '));
        words.find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }
}
