//! Ends a runtime without waiting for it.
//!
//! glibc's `pthread_detach` can read the freed stack of a thread that is just then exiting. So only
//! a thread that cannot yet end may be detached, which rules out `Runtime::shutdown_background`.

use std::sync::mpsc;
use std::thread;

use tokio::runtime::Runtime;

pub fn in_background(runtime: Runtime) {
    let (sender, receiver) = mpsc::channel::<Runtime>();
    // Dropping the runtime joins its threads.
    drop(thread::Builder::new().spawn(move || drop(receiver.recv())));
    if let Err(unsent) = sender.send(runtime) {
        unsent.0.shutdown_background();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_are_cancelled_and_blocking_work_is_not_waited_for() {
        let runtime = Runtime::new().unwrap();
        let ((release, released), (held, dropped)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
        let (begin, begun) = mpsc::channel();
        runtime.spawn_blocking(move || (begin.send(()), released.recv()));
        runtime.spawn(async move {
            let _held = held;
            std::future::pending::<()>().await;
        });
        begun.recv().unwrap();
        in_background(runtime);
        assert!(dropped.recv().is_err());
        assert!(release.send(()).is_ok(), "the blocking work has ended");
    }
}
