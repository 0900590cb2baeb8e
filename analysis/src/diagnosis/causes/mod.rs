//! The causes, one to a file. docs/diagnosis.md says how to add one.

mod cache_miss;
mod cgroup_limit;
mod cpu_starved;
mod device_limit;
mod dirty_throttle;
mod discard_burst;
mod driver_fault;
mod filesystem_wait;
mod frozen_filesystem;
mod full_file_system;
mod full_pool;
mod io_errors;
mod journal_wait;
mod lock_wait;
mod memory_pressure;
mod misaligned;
mod noisy_neighbour;
mod qos_throttle;
mod queue_wait;
mod rebuild;
mod remote_filesystem;
mod slow_device;
mod slow_flush;
mod slow_journal;
mod stuck_io;
mod suspended_device;
mod too_few_requests;
mod unexplained_stall;
mod writeback_burst;

use super::cause::{Listed, listed};

/// Roots come before what they can produce. The earlier cause also has the first claim on a wait.
pub const ALL: &[Listed] = &[
    listed::<full_pool::FullPool>(),
    listed::<full_file_system::FullFileSystem>(),
    listed::<driver_fault::DriverFault>(),
    listed::<io_errors::IoErrors>(),
    listed::<suspended_device::SuspendedDevice>(),
    listed::<stuck_io::StuckIo>(),
    listed::<frozen_filesystem::FrozenFileSystem>(),
    listed::<memory_pressure::MemoryLimit>(),
    listed::<memory_pressure::FullHost>(),
    listed::<cpu_starved::CpuQuota>(),
    listed::<cpu_starved::CpuRival>(),
    listed::<misaligned::Misaligned>(),
    listed::<rebuild::Rebuild>(),
    listed::<discard_burst::DiscardBurst>(),
    listed::<slow_device::SlowDevice>(),
    listed::<slow_flush::SlowFlush>(),
    listed::<remote_filesystem::RemoteFileSystem>(),
    listed::<journal_wait::JournalWait>(),
    listed::<lock_wait::LockHeld>(),
    listed::<cgroup_limit::CgroupLimit>(),
    listed::<noisy_neighbour::NoisyNeighbour>(),
    listed::<writeback_burst::WritebackBurst>(),
    listed::<device_limit::DeviceLimit>(),
    listed::<too_few_requests::TooFewRequests>(),
    listed::<qos_throttle::QosThrottle>(),
    listed::<queue_wait::QueueWait>(),
    listed::<dirty_throttle::DirtyThrottle>(),
    listed::<lock_wait::LockQueue>(),
    listed::<slow_journal::SlowJournal>(),
    listed::<cache_miss::CacheMiss>(),
    listed::<filesystem_wait::FilesystemWait>(),
    listed::<unexplained_stall::UnexplainedStall>(),
];
