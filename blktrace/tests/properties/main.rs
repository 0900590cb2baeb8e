//! Seeded tests on synthetic captures. tests/suite/import.rs has those on real ones.

mod damage;
mod encode;
mod export;
mod forms;
mod imported;
mod matching;
mod workload;

const SEEDS: std::ops::Range<u64> = 0..12;
