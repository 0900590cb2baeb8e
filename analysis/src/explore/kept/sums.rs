//! What some I/Os add up to. A part of a window of the thinned past makes fractions.

use serde::Serialize;

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub ios: f64,
    pub bytes: f64,
    /// Those with a latency, and its sum with that of their holds.
    pub measured: f64,
    pub felt_ns: f64,
    pub held_ns: f64,
    /// Those whose time in their own layer is known, and the sum of that.
    pub staged: f64,
    pub own_ns: f64,
}

/// `felt_ns` is the sum of the other three.
#[derive(Serialize)]
pub struct Means {
    pub felt_ns: f64,
    pub held_ns: f64,
    pub own_ns: Option<f64>,
    pub below_ns: Option<f64>,
    /// `None` if no I/O has a size.
    pub bytes: Option<f64>,
}

impl Sums {
    pub fn add(&mut self, more: &Self, share: f64) {
        self.ios += more.ios * share;
        self.bytes += more.bytes * share;
        self.measured += more.measured * share;
        self.felt_ns += more.felt_ns * share;
        self.held_ns += more.held_ns * share;
        self.staged += more.staged * share;
        self.own_ns += more.own_ns * share;
    }

    pub fn means(&self) -> Option<Means> {
        let [felt_ns, held_ns] = [self.felt_ns, self.held_ns].map(|sum| sum / self.measured);
        // Those without the stage count with none of it, so they must be few.
        let own_ns = (self.staged >= self.measured / 2.0).then(|| self.own_ns / self.measured);
        (self.measured > 0.0).then(|| Means {
            felt_ns: felt_ns.round(),
            held_ns: held_ns.round(),
            own_ns: own_ns.map(f64::round),
            below_ns: own_ns.map(|own_ns| (felt_ns - held_ns - own_ns).max(0.0).round()),
            bytes: (self.bytes > 0.0).then(|| (self.bytes / self.ios).round()),
        })
    }
}
