//! I/O that failed.

use iorec_schema::errno;
use iorec_segment::ReadError;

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
       max(sector + bytes / 512 - 1) AS last_sector, min(file) AS a_file
FROM io
WHERE {scope} AND error NOT IN (0, {harmless}) AND {whole}
GROUP BY 1, 2 ORDER BY ios DESC, 1, 2 LIMIT 5";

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
        for disk in &segment.traffic.disks {
            for io in disk.ios.iter().filter(|io| errno::is_failure(io.error.into())) {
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
        let harmless: Vec<_> = errno::HARMLESS.iter().rev().map(i64::to_string).collect();
        vec![
            EvidenceQuery::new("The I/Os that failed", FAILED)
                .with("harmless", harmless.join(", ")),
            shared::device("The device"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        format!("{} of the I/Os to {} failed.", case.all.count, case.phrases().place)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let sectors = case.figure(FAILED, "first_sector").zip(case.figure(FAILED, "last_sector"));
        let place = sectors.map(|(first, last)| format!(" between sectors {first} and {last}"));
        let (disk, place) = (case.scope, place.unwrap_or_default());
        let what = format!("I/O to {disk} failed{place}. Make sure that its data has a copy.");
        [vec![text(what)], check_device(case)].concat()
    }
}
