//! What each file in `causes` provides.

use std::any::Any;

use iorec_segment::ReadError;

use super::advice::Advice;
use super::case::Case;
use super::confidence::Confidence;
use super::episode::Episode;
use super::evidence::EvidenceQuery;
use super::finding::RunnerUp;
use super::harm::Harms;
use super::inputs::{Call, DiskWaits, Hold, SegmentData, Stall};
use super::profile::{Class, Profile};
use super::symptom::Symptom;

/// One reason for slow or failed I/O. The value is whatever it must remember besides its harms.
///
/// Each segment is shown to a new value, on any thread, and those are then merged in order. A cause
/// finds its harms in `detect`, or in the `claim_` methods. What those are offered is worked out
/// once for all causes, and goes down the list until one returns true, so no wait counts twice.
pub trait Cause: Any + Send + Sync {
    fn profile(&self) -> Profile;

    /// Is shown the segment before anything in it can be claimed.
    fn prepare(&mut self, _: &SegmentData) {}

    fn detect(&mut self, _: &SegmentData, _: &mut Harms) -> Result<(), ReadError> {
        Ok(())
    }

    fn claim_disk_waits(&mut self, _: &DiskWaits, _: &mut Harms) -> bool {
        false
    }

    fn claim_hold(&mut self, _: &mut Hold, _: &mut Harms) -> bool {
        false
    }

    fn claim_stall(&mut self, _: &Stall, _: &mut Harms) -> bool {
        false
    }

    fn claim_call(&mut self, _: &mut Call, _: &mut Harms) -> bool {
        false
    }

    /// Is shown every call, before any cause can claim it.
    fn observe_call(&mut self, _: &Call, _: &mut Harms) {}

    /// Takes in what was remembered of the next segment.
    fn merge(&mut self, _next: Self)
    where
        Self: Sized,
    {
    }

    /// Whether the episode belongs in a finding.
    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly()
    }

    /// Whether this cause can be the reason for the other. It names only causes that come later
    /// in the list.
    fn explains(&self, _: &Symptom) -> bool {
        false
    }

    /// Whether its harms are one culprit's shares of a wait, so that those of all such causes add up.
    fn blames_shares(&self) -> bool {
        false
    }

    /// Whether it also acts on the devices beneath its scope, as an array does on its members.
    fn acts_beneath(&self) -> bool {
        false
    }

    /// Whether its harms are whole sleeps. All that it explains of their victims is then counted
    /// already, and it explains nobody else's unless [`Self::reaches_others`] says so.
    fn counts_sleeps(&self) -> bool {
        false
    }

    fn reaches_others(&self, _: &Symptom) -> bool {
        false
    }

    /// Whether its finding could be wrong if the disk had load that was not recorded.
    fn rests_on_load(&self) -> bool {
        self.profile().class == Class::DiskDelay
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery>;

    /// How long the evidence says that the victim was blocked, if it says. That replaces the sum
    /// of the harms there, which leaves out the windows that were not bad enough by themselves.
    fn blocked_ns(&self, _: &Case) -> Option<f64> {
        None
    }

    /// Doubt about the load lowers it.
    fn confidence(&self, _: &Case) -> Confidence {
        Confidence::High
    }

    /// Another cause that would have looked the same.
    fn runner_up(&self, _: &Case) -> Option<RunnerUp> {
        None
    }

    /// The culprit, where that is a place that the scope's name does not say well, such as a mount.
    fn culprit_place(&self, _: &Case) -> Option<String> {
        None
    }

    /// What happened, in a sentence or two. Every figure in it is one of the evidence's.
    fn summary(&self, case: &Case) -> String;

    fn advice(&self, case: &Case) -> Vec<Advice>;
}

/// A line in the list of causes.
#[derive(Clone, Copy)]
pub struct Listed {
    pub new: fn() -> Box<dyn Cause>,
    /// Both must have come from `new`.
    pub merge: fn(&mut dyn Cause, Box<dyn Cause>),
}

pub const fn listed<C: Cause + Default>() -> Listed {
    Listed {
        new: || Box::new(C::default()),
        merge: |first, next| {
            let (first, next): (&mut dyn Any, Box<dyn Any>) = (first, next);
            let both = first.downcast_mut::<C>().zip(next.downcast::<C>().ok());
            let (first, next) = both.expect("one line of the list made both");
            first.merge(*next);
        },
    }
}
