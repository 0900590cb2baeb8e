//! Gives each test a core, and the running kernel to one test at a time.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};

use crate::kernel::Kernel;

struct Queue {
    free_cores: usize,
    /// One scenario's interrupts could make the running kernel skip another's probes.
    is_host_taken: bool,
    /// By their place in the suite.
    waiting: BTreeMap<usize, Kernel>,
}

impl Queue {
    /// The running kernel's tests go first whenever it is free, since they cannot overlap and would
    /// otherwise be left to the end. One that has to wait for it keeps no core from a guest.
    fn next(&self) -> Option<usize> {
        let first = |on_host: bool| {
            let mut waiting = self.waiting.iter();
            waiting
                .find(|(_, kernel)| (**kernel == Kernel::Host) == on_host)
                .map(|(&place, _)| place)
        };
        let on_host = first(true).filter(|_| !self.is_host_taken);
        on_host.or_else(|| first(false)).filter(|_| self.free_cores > 0)
    }
}

pub(crate) struct Cores {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// The core is free again when this is dropped.
pub(crate) struct Core<'a> {
    cores: &'a Cores,
    kernel: Kernel,
}

impl Cores {
    pub fn new(count: usize) -> Self {
        let queue = Queue { free_cores: count, is_host_taken: false, waiting: BTreeMap::new() };
        Self { queue: Mutex::new(queue), changed: Condvar::new() }
    }

    /// Waits until it is the turn of the test at this place in the suite.
    pub fn take(&self, place: usize, kernel: Kernel) -> Core<'_> {
        let mut queue = self.queue.lock().unwrap();
        queue.waiting.insert(place, kernel);
        let mut queue =
            self.changed.wait_while(queue, |queue| queue.next() != Some(place)).unwrap();
        queue.waiting.remove(&place);
        queue.free_cores -= 1;
        queue.is_host_taken |= kernel == Kernel::Host;
        self.changed.notify_all();
        Core { cores: self, kernel }
    }
}

impl Drop for Core<'_> {
    fn drop(&mut self) {
        let mut queue = self.cores.queue.lock().unwrap();
        queue.free_cores += 1;
        queue.is_host_taken &= self.kernel != Kernel::Host;
        self.cores.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::{Cores, Queue};
    use crate::kernel::{HOST, LINUX_6_1};

    fn next(free_cores: usize, is_host_taken: bool) -> Option<usize> {
        let waiting = [(3, LINUX_6_1), (4, LINUX_6_1), (5, HOST), (6, HOST)].into();
        Queue { free_cores, is_host_taken, waiting }.next()
    }

    #[test]
    fn the_host_goes_first_and_blocks_no_guest() {
        assert_eq!([next(1, false), next(1, true)], [Some(5), Some(3)]);
    }

    #[test]
    fn nothing_starts_without_a_core() {
        assert_eq!([next(0, false), next(0, true)], [None, None]);
    }

    #[test]
    fn a_test_gives_back_just_what_it_took() {
        let cores = Cores::new(2);
        let state = || {
            let queue = cores.queue.lock().unwrap();
            (queue.free_cores, queue.is_host_taken)
        };
        let (host, guest) = (cores.take(0, HOST), cores.take(1, LINUX_6_1));
        assert_eq!(state(), (0, true));
        drop(guest);
        assert_eq!(state(), (1, true));
        drop(host);
        assert_eq!(state(), (2, false));
    }
}
