//! The parts of an I/O's way through the block layer that have a latency of their own.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Q2c,
    Q2d,
    D2c,
    /// Below the lowest driver, followed down through stacked devices.
    Device,
}

impl Stage {
    /// Its column in `io`.
    pub fn column(self) -> &'static str {
        match self {
            Self::Q2c => "q2c_ns",
            Self::Q2d => "q2d_ns",
            Self::D2c => "d2c_ns",
            Self::Device => "device_ns",
        }
    }

    pub fn name(self) -> &'static str {
        self.column().trim_end_matches("_ns")
    }
}
