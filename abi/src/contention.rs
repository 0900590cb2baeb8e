//! How the older probes reserve a slot, with nothing but an atomic add that gives nothing back.
//!
//! A probe adds [`CONTENDER`] to a ring's head and reads it. If it is the only contender, the
//! position that it read is its own, and one more add both takes that and leaves. Otherwise it has
//! most likely interrupted the other, so it does not wait but tries the next ring. All of this is on
//! one word, and so holds in whatever order a CPU makes its stores.

pub const CONTENDER: u64 = 1 << 56;
/// One each for a task, a softirq and an interrupt.
pub const LEAST_RINGS: u32 = 3;

pub enum Refusal {
    Contended,
    Full,
}

/// `add` adds to the head, and then reads it. Returns the position.
#[inline(always)]
pub fn reserve(
    add: impl Fn(u64) -> u64,
    tail: impl Fn() -> u64,
    room: u64,
) -> Result<u64, Refusal> {
    let position = add(CONTENDER).wrapping_sub(CONTENDER);
    let has_room = position.wrapping_sub(tail()) < room;
    add(u64::from(has_room).wrapping_sub(CONTENDER));
    match position {
        _ if has_room => Ok(position),
        CONTENDER.. => Err(Refusal::Contended),
        _ => Err(Refusal::Full),
    }
}
