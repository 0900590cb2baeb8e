//! Narrows the incidents to the time that was asked about, once they have been judged.
//!
//! They are judged with the time around it, so asking about less changes no verdict.

use super::harm::Harm;
use super::incident::Incident;
use super::thresholds::{LEAST_LOST_NS, LEAST_SHARE_OF_PERIOD, STRETCHES_APART_NS};
use crate::engine::Engine;
use crate::error::Error;
use crate::time::Period;

/// What to give of the incidents that touch the recording's period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// The part that lies in it.
    Within,
    /// All of the stretch that was under way.
    UnderWay,
}

/// An engine over the period and the time around it. `None` if the period is all that there is.
pub fn surroundings(engine: &Engine, reach_ns: i64) -> Result<Option<Engine>, Error> {
    let around = engine.recording.period.widened(reach_ns);
    engine.recording.widened(around)?.map(Engine::over_copy).transpose()
}

impl Focus {
    /// Says whether anything is left.
    pub fn narrow(self, incident: &mut Incident, mut period: Period) -> bool {
        if self == Self::UnderWay {
            let stretches = incident.episodes.iter().flat_map(|harms| stretches(harms));
            let touched = stretches.filter(|one| period.touches(one.start_ns, one.end_ns));
            let whole = touched.reduce(|one, next| Period { end_ns: next.end_ns, ..one });
            let Some(whole) = whole else { return false };
            period = Period { end_ns: whole.end_ns + 1, ..whole };
        }
        let is_then = |harm: &Harm| period.touches(harm.since_ns, harm.until_ns);
        let whole_ns = incident.blocked_ns();
        incident.consequences.retain(is_then);
        incident.episodes.iter_mut().for_each(|harms| harms.retain(is_then));
        incident.episodes.retain(|harms| !harms.is_empty());
        let length_ns = period.end_ns.saturating_sub(period.start_ns) as f64;
        // The thin end of an incident that lies elsewhere is no finding here.
        let least_ns = LEAST_LOST_NS.min(LEAST_SHARE_OF_PERIOD * length_ns.min(whole_ns));
        let is_notable = self == Self::UnderWay
            || !incident.profile.class.is_judged_by_time()
            || incident.blocked_ns() >= least_ns;
        !incident.episodes.is_empty() && is_notable
    }
}

fn stretches(episode: &[Harm]) -> Vec<Period> {
    let mut all = Vec::<Period>::new();
    for harm in episode {
        match all.last_mut() {
            Some(last) if harm.since_ns - last.end_ns <= STRETCHES_APART_NS => {
                last.end_ns = last.end_ns.max(harm.until_ns);
            }
            _ => all.push(Period { start_ns: harm.since_ns, end_ns: harm.until_ns }),
        }
    }
    all
}
