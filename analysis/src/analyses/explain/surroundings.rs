//! A period chooses what to explain. What that is linked to may lie on either side of it.

use super::step::Step;
use crate::engine::Engine;
use crate::error::Error;
use crate::time::Period;
use crate::warning::Warning;

/// How long before a call or an I/O another I/O may have been queued, and still be looked for.
pub const LEAD_NS: i64 = 60_000_000_000;

/// Over all that was under way in the period. `None` if there is nothing outside the period.
pub fn engine_around(engine: &Engine) -> Result<Option<Engine>, Error> {
    let (mut start_ns, mut end_ns) = (i64::MAX, i64::MIN);
    for segment in engine.recording.units.iter().map(|unit| &unit.segment) {
        let marker = &segment.files.marker;
        let oldest_ns = marker.oldest_open_ts_ns.map_or(i64::MAX, |ns| ns + marker.wall_drift_ns);
        start_ns = start_ns.min(oldest_ns).min(segment.period().start_ns);
        end_ns = end_ns.max(segment.period().end_ns);
    }
    let around = Period {
        start_ns: start_ns.saturating_sub(LEAD_NS),
        end_ns: end_ns.saturating_add(LEAD_NS),
    };
    engine.recording.widened(around)?.map(|wider| engine.over_part(wider)).transpose()
}

/// Says what is missing where the steps reach out of the period.
pub fn warn(around: &Engine, period: Period, steps: &[Step]) {
    let reaches = |start_ns: i64, end_ns: i64, step: &Step| {
        let span = Period { start_ns: step.ts, end_ns: step.ts + step.dur_ns.unwrap_or(0) };
        span.touches(start_ns, end_ns) && span.within(period) != span
    };
    let matters = |warning: &Warning| match warning {
        Warning::LostEvents { host, since, until, .. }
        | Warning::MissingSegments { host, since, until, .. } => {
            steps.iter().any(|step| step.host == *host && reaches(since.ns, until.ns, step))
        }
        _ => false,
    };
    let warnings = around.recording.warnings(around.zone());
    around.recording.environment.warnings.add(warnings.into_iter().filter(matters));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::environment::Environment;
    use crate::model::recording::Source;

    #[test]
    fn a_loss_before_the_period_is_told_if_a_step_reaches_into_it() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../query/tests/recordings/format-2");
        // Its only loss ends at 11:29:53.778.
        let source = Source { since: Some("11:29:55".into()), ..Source::whole(path) };
        let environment = Environment::for_tests();
        let engine = Engine::open(&source, &environment).unwrap();
        let (around, period) = (engine_around(&engine).unwrap().unwrap(), engine.recording.period);
        environment.warnings.take();
        let warnings_for = |lead_ns| {
            let (ts, dur_ns) = (period.start_ns - lead_ns, Some(lead_ns + 1));
            warn(&around, period, &[Step { host: "guest".into(), ts, dur_ns, ..Step::default() }]);
            environment.warnings.take()
        };
        assert_eq!(warnings_for(1_000_000_000), []);
        assert!(matches!(warnings_for(1_500_000_000)[..], [Warning::LostEvents { .. }]));
    }
}
