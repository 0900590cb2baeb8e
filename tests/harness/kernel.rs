//! The kernels that scenarios run on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// The running kernel.
    Host,
    /// A version that `scripts/install-kernel` knows.
    Guest(&'static str),
}

pub const HOST: Kernel = Kernel::Host;
pub const LINUX_5_10: Kernel = Kernel::Guest("5.10");
pub const LINUX_6_1: Kernel = Kernel::Guest("6.1");
pub const LINUX_6_12: Kernel = Kernel::Guest("6.12");

pub const GUESTS: &[Kernel] = &[LINUX_6_1, LINUX_6_12];
pub const HOST_AND_GUESTS: &[Kernel] = &[HOST, LINUX_6_1, LINUX_6_12];
/// Every kernel that `scripts/install-kernel` knows.
pub const MATRIX: &[Kernel] = &[
    LINUX_5_10,
    LINUX_6_1,
    Kernel::Guest("6.1-rt"),
    LINUX_6_12,
    Kernel::Guest("newest"),
    Kernel::Guest("arm64"),
    Kernel::Guest("5.10-arm64"),
];

const VARIABLE: &str = "IOREC_KERNELS";

/// The kernels that the variable puts in the place of every check's guests, if it is set.
pub(crate) fn chosen() -> Option<Vec<Kernel>> {
    let names = std::env::var(VARIABLE).ok().filter(|names| !names.is_empty())?;
    let find = |name: &str| {
        let mut known = MATRIX.iter().copied();
        known
            .find(|kernel| matches!(kernel, Kernel::Guest(version) if *version == name))
            .unwrap_or_else(|| panic!("{VARIABLE} has {name:?}, which is none of {MATRIX:?}"))
    };
    Some(names.split_whitespace().map(find).collect())
}

impl Kernel {
    pub fn is_arm64(self) -> bool {
        matches!(self, Self::Guest(version) if version.ends_with("arm64"))
    }

    pub fn is_5_10(self) -> bool {
        matches!(self, Self::Guest(version) if version.starts_with("5.10"))
    }

    /// The subjects that this guest's kernel cannot give, in the order of `iorec check`.
    pub fn lacks(self) -> &'static [&'static str] {
        match (self.is_5_10(), self.is_arm64()) {
            (true, true) => &["tag", "qos", "io_max", "faults", "libaio", "io_uring"],
            (true, false) => &["io_uring"],
            (false, _) => &[],
        }
    }

    /// The last part of a test's name.
    pub(crate) fn label(self) -> String {
        match self {
            Self::Host => "host".to_owned(),
            Self::Guest(version) => format!("linux_{}", version.replace(['.', '-'], "_")),
        }
    }
}
