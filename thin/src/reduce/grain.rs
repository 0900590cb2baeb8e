//! How coarse a piece is to become.

#[derive(Clone, Copy)]
pub struct Grain {
    pub alike_factor: f64,
    pub longest_window_ns: i64,
    /// What the file should come to at most.
    pub bytes: u64,
}
