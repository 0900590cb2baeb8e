//! Runs checks as tests, with the flags and the output of `cargo test`.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;

use crate::check::{Check, Sequel};
use crate::cores::Cores;
use crate::kernel::{self, Kernel};
use crate::retry::{Evidence, Failure, reason_to_retry};
use crate::rotation::{Rotation, number_of_this_run};
use crate::scenario::Scenario;
use crate::staging::stage;
use crate::tolerance::note;

/// Runs each check on its kernels, in this order. Of the tests that take turns, a run has at most
/// `most_in_a_turn`, unless a filter asks for tests by name.
pub fn run(checks: impl IntoIterator<Item = Check>, most_in_a_turn: usize) -> ExitCode {
    let mut arguments = Arguments::from_args();
    let checks: Vec<_> = checks.into_iter().map(Arc::new).collect();
    let taking_turns = checks.iter().map(|check| check.in_turn_on.len()).sum();
    let chosen = kernel::chosen();
    let number = number_of_this_run().filter(|_| arguments.filter.is_none() && chosen.is_none());
    let rotation = Rotation::new(taking_turns, most_in_a_turn, number);
    let at_once = arguments.test_threads.unwrap_or(thread::available_parallelism().unwrap().get());
    let cores = Arc::new(Cores::new(at_once));

    let mut trials = Vec::new();
    let mut is_due = (0..).map(|index| rotation.includes(index));
    for check in &checks {
        let always = check.always_on.iter().map(|&kernel| (kernel, true));
        let mut kernels: Vec<_> =
            always.chain(check.in_turn_on.iter().copied().zip(&mut is_due)).collect();
        assert!(!kernels.is_empty(), "{} has no kernel to run on", check.name);
        if let Some(chosen) = &chosen {
            let has_guest = kernels.iter().any(|&(kernel, _)| kernel != Kernel::Host);
            let can_show = |&kernel: &Kernel| (check.can_show)(kernel);
            kernels = chosen.iter().filter(|_| has_guest).map(|it| (*it, can_show(it))).collect();
        }
        for (kernel, is_due) in kernels {
            trials.push(trial(check, kernel, &cores, trials.len()).with_ignored_flag(!is_due));
        }
    }
    // Each test has a thread to wait in, so that `cores` can choose among them all.
    arguments.test_threads = Some(trials.len());
    let conclusion = libtest_mimic::run(&arguments, trials);
    if !arguments.list {
        println!("{rotation}");
    }
    if !arguments.list && conclusion.num_passed + conclusion.num_failed == 0 {
        println!("No test was run.");
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}

fn trial(check: &Arc<Check>, kernel: Kernel, cores: &Arc<Cores>, place: usize) -> Trial {
    let (check, cores) = (Arc::clone(check), Arc::clone(cores));
    let name = format!("{}::{}", check.name, kernel.label());
    Trial::test(name.clone(), move || {
        let _core = cores.take(place, kernel);
        // Panics and notes are printed under the thread's name.
        let test = thread::Builder::new().name(name).spawn(move || test(&check, kernel))?;
        test.join().unwrap_or_else(|panic| Err(Failure::of_panic(panic).into()))
    })
}

fn test(check: &Check, kernel: Kernel) -> Result<(), Failed> {
    let mut attempt = 1;
    loop {
        let began = Instant::now();
        let folder = TempDir::with_prefix(format!("iorec-{}-", check.script()))?;
        let scenario = Scenario { kernel, folder: folder.path().to_owned() };
        let mut evidence = match stage(check, &scenario) {
            Ok(evidence) => evidence,
            Err(printed) => return Err(keep(folder, &printed)),
        };
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            (check.verify)(&scenario);
            stage_sequel(check, &scenario, &mut evidence);
        }));
        note(&format!("took {:.0?}; {evidence}", began.elapsed()));
        let Err(failure) = verdict.map_err(Failure::of_panic) else { return Ok(()) };
        match reason_to_retry(attempt, &failure, evidence) {
            Some(reason) => note(&format!("warning: staging it again, as {reason}: {failure}")),
            None => {
                return Err(keep(folder, &format!("{failure}\nAttempt {attempt}: {evidence}.")));
            }
        }
        attempt += 1;
    }
}

fn stage_sequel(check: &Check, first: &Scenario, evidence: &mut Evidence) {
    let Some(Sequel { commands, compare }) = &check.sequel else { return };
    let second = Scenario { kernel: first.kernel, folder: first.path("again") };
    fs::create_dir(&second.folder).unwrap();
    fs::write(second.path("advice.sh"), commands(first)).unwrap();
    let more = stage(check, &second).unwrap_or_else(|printed| panic!("{printed}"));
    evidence.held_off += more.held_off;
    evidence.skipped_runs += more.skipped_runs;
    compare(first, &second);
}

fn keep(folder: TempDir, message: &str) -> Failed {
    format!("{message}\nThe scenario's files are kept in {}", folder.keep().display()).into()
}
