//! The bios that end with no record, on older kernels. Each is taken to end with the last of its
//! chain, which is when its submitter hears of it.

use rustc_hash::{FxHashMap, FxHashSet};

/// A slot, and when its bio was queued, which tells that from a later one in the slot.
pub type Member = (u32, i64);

/// More than can be open. Those that have ended are cleared away several times a second.
const MAX_MEMBERS: usize = 1 << 17;

#[derive(Default)]
pub struct Chains {
    /// By the address of the latest bio of each chain, those before it.
    earlier: FxHashMap<u64, Vec<Member>>,
    members: FxHashSet<Member>,
}

impl Chains {
    pub fn add(&mut self, member: Member, address: u64, later: u64) {
        if self.members.len() >= MAX_MEMBERS {
            *self = Self::default();
        }
        let mut chain = self.earlier.remove(&address).unwrap_or_default();
        chain.extend(self.earlier.remove(&later).into_iter().flatten().chain([member]));
        self.earlier.insert(later, chain);
        self.members.insert(member);
    }

    pub fn has(&self, member: Member) -> bool {
        self.members.contains(&member)
    }

    /// The address of each chain's latest bio, with those before it.
    pub fn all(&self) -> impl Iterator<Item = (u64, &[Member])> {
        self.earlier.iter().map(|(&later, chain)| (later, &chain[..]))
    }

    /// Those that end with the bio at that address.
    pub fn take(&mut self, address: u64) -> Vec<Member> {
        let chain = self.earlier.remove(&address).unwrap_or_default();
        chain.iter().for_each(|member| _ = self.members.remove(member));
        chain
    }
}
