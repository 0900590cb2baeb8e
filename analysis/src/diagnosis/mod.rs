//! Finds who waited, at which layer and because of whom. docs/diagnosis.md explains the method.
//!
//! One pass shows each segment to every cause, which notes the harm that it did in each window.
//! Harms become incidents, and each incident a finding, whose evidence is the result of the SQL
//! that it shows. Only the files in `causes` know one cause from another.

mod advice;
mod blind_spots;
mod case;
mod cast;
mod cause;
mod causes;
mod confidence;
mod contended;
mod describe;
mod doubt;
mod episode;
mod evidence;
mod finding;
mod focus;
mod followed;
mod harm;
mod incident;
mod inputs;
mod interference;
mod jobs;
mod judgement;
pub mod listing;
mod merge;
mod need;
mod note;
pub mod output;
mod parties;
mod pass;
mod place;
mod profile;
mod ranking;
mod rivals;
mod run;
mod scope;
mod stretches;
mod symptom;
#[cfg(test)]
mod tests;
mod thresholds;
mod timeline;
mod turns;
mod verdicts;

pub use self::advice::Advice;
pub use self::confidence::Confidence;
pub use self::finding::{Culprit, Evidence, Finding, RunnerUp};
pub use self::note::Note;
pub use self::pass::Waited;
pub use self::place::Place;
pub use self::run::{Diagnosis, diagnose, diagnose_briefly, diagnose_under_way};
pub use self::scope::Scope;
pub use self::verdicts::{Verdicts, judge_neighbours};
