//! Before Linux 5.11, probes and their tables count against `RLIMIT_MEMLOCK` as they are created.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// While it lives, the limit is as high as this process may make it. A command that the recorder
/// starts later has the limit that it was given.
pub struct Unlimited(Rlimit);

impl Unlimited {
    pub fn begin() -> Self {
        let limit = getrlimit(Resource::Memlock);
        // Most kernels do not need it. On one that does, the refusal that follows gives the remedy.
        let _ = setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None })
            .or_else(|_| setrlimit(Resource::Memlock, Rlimit { current: limit.maximum, ..limit }));
        Self(limit)
    }
}

impl Drop for Unlimited {
    fn drop(&mut self) {
        // Lowering a limit is always allowed.
        let _ = setrlimit(Resource::Memlock, self.0);
    }
}

pub fn is_limited() -> bool {
    getrlimit(Resource::Memlock).current.is_some()
}
