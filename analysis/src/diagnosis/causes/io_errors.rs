//! I/O that failed.

use iorec_schema::errno;
use iorec_schema::operation::flag;
use iorec_segment::ReadError;

use crate::contention::Io;
use crate::diagnosis::advice::{Advice, check_device, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;

const FAILED: &str = "\
SELECT op, error AS errno, count(*) AS ios, min(sector) AS first_sector,
       max(sector + bytes / 512 - 1) AS last_sector, min(file) AS a_file, sum(count(*)) OVER () AS all_ios
FROM io
WHERE {scope} AND {is_failure} AND {whole}
GROUP BY 1, 2 ORDER BY ios DESC, 1, 2 LIMIT 5";

const THINNED_FAILED: &str = "\
SELECT op, error AS errno, min(sector) AS a_sector, min(file) AS a_file,
       (SELECT sum(failed) FROM thinned.io_totals WHERE {scope} AND {during}) AS all_ios
FROM thinned.slow_io
WHERE {scope} AND {is_failure} AND {whole}
GROUP BY 1, 2 ORDER BY sum(stands_for) DESC, 1, 2 LIMIT 5";

#[derive(Default)]
pub struct IoErrors;

impl Cause for IoErrors {
    fn profile(&self) -> Profile {
        Profile {
            name: "io_errors",
            class: Class::Fault,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let has_failed = |io: &&Io| {
            let flags = || segment.traffic.names.context(io.context).row.flags;
            io.error != 0 && errno::is_failure(io.error.into(), flags() & flag::READAHEAD != 0)
        };
        for disk in segment.traffic.disks.iter().filter(|disk| disk.extremes.has_errors) {
            for io in disk.ios.iter().filter(has_failed) {
                // One that began before the period still counts in it.
                if segment.period.touches(io.queue_ns, io.end_ns) {
                    harms.add(Scope::Disk(disk.name.clone()), None, Harm::of_io(disk, io));
                }
            }
        }
        Ok(())
    }

    fn is_significant(&self, _: &Episode) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<Self>() && symptom.is_above
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            EvidenceQuery::new("The I/Os that failed", FAILED)
                .or_thinned(THINNED_FAILED)
                .with("is_failure", errno::is_failure_sql()),
            shared::device("The device"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let count = case.figure(FAILED, "all_ios").map_or("Some".into(), |ios| ios.to_string());
        format!("{count} of the I/Os to {} failed.", case.phrases().place)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let sectors = case.figure(FAILED, "first_sector").zip(case.figure(FAILED, "last_sector"));
        let place = sectors.map(|(first, last)| format!(" between sectors {first} and {last}"));
        let (disk, place) = (case.scope, place.unwrap_or_default());
        let what = format!("I/O to {disk} failed{place}. Make sure that its data has a copy.");
        [vec![text(what)], check_device(case)].concat()
    }
}
