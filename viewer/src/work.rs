//! Runs what may block on threads of its own, and stops it when nobody waits for it any more.

use iorec_analysis::explore::Cancel;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::failure::Failure;

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// A request's future is dropped when its client goes. That drops the work's future at its next
/// pause, which ends its queries, and tells its scans to stop.
pub async fn run<T: Send + 'static>(
    work: impl AsyncFnOnce(&Cancel) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (cancel, runtime) = (Cancel::default(), Handle::current());
    let (_guard, (mut sender, receiver)) = (CancelOnDrop(cancel.clone()), oneshot::channel());
    let run = move || {
        let result = runtime.block_on(async {
            tokio::select! {
                result = work(&cancel) => Some(result),
                () = sender.closed() => None,
            }
        });
        result.map(|result| sender.send(result).is_ok())
    };
    // Not one of the runtime's, as work may lower its thread's priority for good.
    std::thread::Builder::new().stack_size(8 << 20).spawn(run).map_err(Failure::internal)?;
    receiver.await.map_err(|_| Failure::internal("the viewer failed; its terminal says why"))?
}

/// For long work that nobody's hand is waiting on. On Linux it holds for this thread, and for those
/// that it starts. It still gets its share of a host that is busy.
pub fn give_way() {
    // It only comes later if this is refused.
    let _ = rustix::process::setpriority_process(None, 5);
}
