//! How warnings and progress leave a loop or a thread, which cannot return them.

use std::sync::Arc;

/// A callback for notices of type `N`. It runs in the thread in which the notice arises, which
/// may be the one that drains the rings, so it must not block.
pub struct Notifier<N>(Arc<dyn Fn(N) + Send + Sync>);

impl<N: 'static> Notifier<N> {
    pub fn new(callback: impl Fn(N) + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    pub fn notify(&self, notice: N) {
        (self.0)(notice);
    }

    /// A notifier for a lower layer, whose notices `wrap` turns into this one's.
    pub fn wrapping<M: 'static>(&self, wrap: fn(M) -> N) -> Notifier<M> {
        let outer = self.clone();
        Notifier::new(move |notice| outer.notify(wrap(notice)))
    }
}

impl<N> Clone for Notifier<N> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
