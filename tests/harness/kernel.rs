//! The kernels that scenarios run on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// The running kernel.
    Host,
    /// A version that `scripts/install-kernel` knows.
    Guest(&'static str),
}

pub const HOST: Kernel = Kernel::Host;
pub const LINUX_6_1: Kernel = Kernel::Guest("6.1");
pub const LINUX_6_12: Kernel = Kernel::Guest("6.12");

pub const GUESTS: &[Kernel] = &[LINUX_6_1, LINUX_6_12];
pub const HOST_AND_GUESTS: &[Kernel] = &[HOST, LINUX_6_1, LINUX_6_12];

impl Kernel {
    /// The last part of a test's name.
    pub(crate) fn label(self) -> String {
        match self {
            Self::Host => "host".to_owned(),
            Self::Guest(version) => format!("linux_{}", version.replace(['.', '-'], "_")),
        }
    }
}
