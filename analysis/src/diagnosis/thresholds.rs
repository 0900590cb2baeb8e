//! Every threshold of the diagnosis, with its reason. Evidence gets them by placeholder.
//!
//! Those that `blame` and `neighbours` share, and those by which a disk is compared with itself,
//! are defined in `contention/thresholds.rs`.

pub use crate::contention::thresholds::{
    AT_CEILING_FACTOR, HEAVIER_FACTOR, HOSTS_DELAY_NS, KEPT_UP_WINDOWS, LEAST_DELAY_NS,
    LEAST_LOST_NS, NEIGHBOUR_FACTOR, SLOWER_THAN_ALONE_FACTOR, STUCK_NS, STUCK_WITH_REASON_NS,
    WORKING_BYTES_PER_S,
};

// Faults.

/// One in this many of a disk's I/Os, or of its writes, must be misaligned. A few are in every
/// workload.
pub const MISALIGNED_ONE_IN: usize = 10;
/// And an episode must have this many, or a nearly idle disk would reach that share by chance.
pub const LEAST_MISALIGNED_IOS: f64 = 32.0;
/// A file system or pool is full from this percentage. What is left is reserved, or too scattered.
pub const FULL_PCT: i64 = 95;
/// A state is sampled once a second, so it may have begun this long before it was first seen.
pub const SAMPLE_LAG_NS: i64 = 1_500_000_000;
/// The kernel logs a timeout or a lost path within this long of the I/O that met it.
pub const LOG_LAG_NS: i64 = 250_000_000;

// Delays at a disk. A factor is how many times slower the cause must make the victim's I/O.

/// For a slow disk. It rests on a comparison with other times, and has no culprit to bear it out.
pub const SLOW_DISK_FACTOR: f64 = 4.0;
/// For one that was steadily slow for long. The disk's time was judged already, and a little of the
/// victim's is not the disk's.
pub const LASTING_DISK_FACTOR: f64 = 1.3;
/// For an aggressor whom the victim waited for inside the device. That time rests on what is usual
/// and varies by itself, while time in the queue ([`NEIGHBOUR_FACTOR`]) is measured outright.
pub const IN_DRIVER_FACTOR: f64 = 3.0;
/// For the writer of a burst. That the wait began with the burst bears out a smaller one.
pub const BURST_WRITER_FACTOR: f64 = SLOWER_THAN_ALONE_FACTOR;
/// For a queue that many share. Two equals make each other twice as slow, which is only fair.
pub const SHARED_QUEUE_FACTOR: f64 = 3.0;
/// Below the least of the factors that rest on shares, it cannot matter whose the shares are.
pub const LEAST_SHARED_FACTOR: f64 =
    NEIGHBOUR_FACTOR.min(IN_DRIVER_FACTOR).min(SHARED_QUEUE_FACTOR);
/// Slow flushes must be this share of the latency. A sync's other writes are counted with them,
/// and are not slow.
pub const SLOW_FLUSH_SHARE: f64 = 0.5;
/// Waits for a free request must be this share of the time blocked, so that they are the main cost.
pub const REQUEST_WAIT_SHARE: f64 = 0.5;
/// A wait for aggressors counts as measured outright if this share of it was in the queue.
pub const IN_QUEUE_SHARE: f64 = 0.5;
/// Beside the largest aggressor's, a share this many times smaller is a bystander's.
pub const BYSTANDER_FACTOR: f64 = 4.0;
/// At a ceiling, a neighbour is to blame only with this share of the disk's load. Otherwise the
/// demand is everyone's.
pub const ONE_NEIGHBOUR_SHARE: f64 = 0.5;
/// Threads with up to this many I/Os out on average send them one at a time, so they wait for
/// other threads and not for themselves.
pub const SHALLOW_DEPTH: f64 = 1.5;
/// A window shows a victim's latency without contention if it has this many of its I/Os, as fewer
/// could be luck.
pub const LEAST_UNCONTENDED_IOS: i64 = 4;
/// And if others and a slow disk caused less than one part in this many, which is noise.
pub const UNCONTENDED_ONE_IN: f64 = 10.0;

/// A finding rests on inference if this share of its time was lost after the burst that it blames.
pub const INFERRED_SHARE: f64 = 0.5;
/// A file that had this many slow syncs in one episode is a log that commits wait for.
pub const LOG_SYNCS: f64 = 8.0;
/// Processes sync in turn if fewer than one in this many of their syncs begin during another.
pub const IN_TURN_ONE_IN: f64 = 10.0;

// Discards and rebuilds.

/// They are to blame if this share of the time was lost behind their requests. Or if this share of
/// their windows were slow, and the disk had at most this share as many slow windows without them.
pub const COINCIDENT_SHARE: f64 = 0.5;
/// A drive that turns slow with a burst of discards is taken to work on them for up to this long.
pub const DISCARDS_LINGER_NS: i64 = 30_000_000_000;
/// If it turns slow within this long, and never lets up for longer. Later, it could be anything.
pub const DISCARDS_TELL_NS: i64 = 1_000_000_000;
/// And if they were for this much. Less is what any file system sends now and then.
pub const LINGERING_DISCARD_BYTES: i64 = 32 << 20;
/// Discards follow a deletion at the next commit, which XFS and btrfs make every 30 s.
pub const DISCARDS_FOLLOW_NS: i64 = 35_000_000_000;
/// A deleter is named only if it had this share of the time in such calls, so no other comes close.
pub const MAIN_DELETER_SHARE: f64 = 0.67;
/// An array's threads move this much in a window even at md's least speed, and more than its bitmap
/// and superblocks need.
pub const LEAST_SYNC_BYTES: i64 = 256 << 10;
/// A small write to RAID 6 reads and writes three blocks.
pub const PARITY_WRITE_FACTOR: i64 = 6;

// Throttles.

/// io.max lets I/O through in slices of up to this long (`DFL_THROTL_SLICE`), so a longer gap
/// between releases is no sign that the limit was binding:
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-throttle.c#L25>
pub const IO_MAX_SLICE_NS: i64 = 100_000_000;
/// I/Os that are split into this many pieces are limited by those, and others by their bytes. A
/// limit on I/Os counts flushes too, and there it would gain nothing.
pub const SPLIT_FACTOR: f64 = 2.0;
/// Advice leaves dirty pages at most this share of the memory that could hold them, in percent.
pub const MOST_DIRTY_RATIO: f64 = 40.0;
/// A disk that holds one in this many of the dirty pages is itself the one that fills the limit.
pub const OWN_DIRTY_PAGES_ONE_IN: i64 = 2;

// File operations.

/// A wait in a call needs a cause of its own only beyond this many usual I/Os. A commit is a few
/// writes and flushes in a row, and a sync may sit through two. A lock's holder may do as much.
pub const IOS_IN_A_LONG_WAIT: f64 = 12.0;
/// And only beyond this, as on a fast disk a few turns of the CPU scheduler would be enough.
pub const LEAST_LONG_WAIT_NS: f64 = 50e6;
/// A read that took this long was not served from the cache. The column `over_1ms_pct` of the
/// evidence is named after it.
pub const CACHE_MISS_NS: i64 = 1_000_000;
/// Reads that a period must have for its share of misses to mean anything.
pub const ENOUGH_READS: f64 = 16.0;
/// The share of misses and the mean latency must both have been this many times lower before. A
/// working set drifts by less.
pub const CACHE_CHANGE_FACTOR: f64 = 4.0;
/// And in one of this many of the seconds before, as any workload has some lucky ones.
pub const BETTER_ONE_IN: usize = 3;
/// Or misses must take this share of the time. Reading from disk is no incident until a task does
/// little else.
pub const LEAST_SHARE_OF_MISSES: f64 = 0.25;

// Sleeps.

/// Waits that are each too short to matter count once they take this share of a task's time.
pub const LEAST_SHARE_STALLED: f64 = 0.25;
/// A commit that another owner holds up must take this long. It has a culprit to bear it out, so this
/// is less than [`LEAST_LONG_WAIT_NS`].
pub const LEAST_LONG_COMMIT_NS: f64 = 20e6;
/// An I/O or a sleep that is shorter than this was not held by a suspension that matters.
pub const LEAST_HELD_NS: i64 = LEAST_LOST_NS as i64 / 10;
/// Sleeps that end this close were ended by one wake-up, which goes through its waiters without a pause.
pub const WOKEN_TOGETHER_NS: i64 = 1_000_000;
/// A journal or a lock names an incident if it has this share of all the time lost to its culprit, there and at the disk.
pub const HELD_SHARE: f64 = 0.5;
/// Unless this share was lost before and after its sleeps, which the finding's period would then leave out.
pub const BEYOND_HELD_SHARE: f64 = 0.25;
/// Less data or metadata than this is in a commit's way only if the disk is at fault.
pub const LEAST_COMMIT_WORK_BYTES: f64 = 512.0 * 1024.0;
/// A commit holds the changes of at least this long before it, when commits are slow.
pub const COMMIT_GATHERS_NS: i64 = 1_000_000_000;
/// An owner must have made this many of them to be the one that filled it.
pub const LEAST_CHANGES: f64 = 32.0;
/// This share of a cgroup's reads, or of what was reclaimed from it, must be of pages that it had
/// had. A scan has none.
pub const REFAULT_SHARE: f64 = 0.5;
/// A shortage is the reason for pages that are read again this long after it.
pub const EVICTION_FELT_NS: i64 = 30_000_000_000;
/// A cgroup that grew by less than this share of the host's memory did not fill it.
pub const NOTABLE_GROWTH_SHARE: f64 = 0.02;
/// One that has this share of its parent's growth is named in its place.
pub const MOST_OF_GROWTH: f64 = 2.0 / 3.0;
/// No server should take so long over a small request: it is four seeks, as for a disk.
pub const SLOW_SERVER_NS: f64 = 40e6;
/// Below that, it must be this many times slower than at its best, which may have been luck.
pub const SLOW_SERVER_FACTOR: f64 = 8.0;
/// A thread's waits for a CPU are set against its sleeps over this long on either side, or twice as
/// long on one, which holds several samples of each.
pub const CPU_AROUND_NS: i64 = 1_000_000_000;
/// Under a quota, which the kernel's count bears out, they must be as long as the sleeps.
pub const QUOTA_FACTOR: f64 = 1.0;
/// Behind another task they must be this many times longer, as any busy host has some.
pub const RIVAL_FACTOR: f64 = 3.0;
/// A cgroup that used less may only have been the last to run before the victim.
pub const LEAST_SHARE_OF_A_CPU: f64 = 0.25;
/// A limit on CPU or memory binds if it holds a cgroup for this share of the time.
pub const LEAST_SHARE_THROTTLED: f64 = 0.1;

// Stalls that no cause explains. Any other wait is one after [`STUCK_NS`].

/// A wait for a disk that keeps moving may be for the task's own data, so it must be this long.
pub const STALL_AT_WORKING_DISK_NS: i64 = 5_000_000_000;

// What is known of the load.

/// It is in doubt if one in this many of the disk's I/Os miss events. Fewer cannot make up the
/// factors above.
pub const INCOMPLETE_ONE_IN: f64 = 20.0;

// Episodes.

/// Harms this far apart are separate episodes. Periodic writeback recurs sooner.
pub const EPISODES_APART_NS: i64 = 60_000_000_000;
/// An episode must cost this share of its own length, or hiccups would add up to one in time.
pub const LEAST_SHARE_OF_EPISODE: f64 = 0.02;
/// Harm that lies this far before or after the rest of an episode may be an unrelated hiccup.
pub const OUTLIER_GAP_NS: i64 = 1_000_000_000;
/// It is taken for one if it is less than one part in this many of the time lost.
pub const OUTLIER_ONE_IN: f64 = 20.0;
/// An episode is steady if it has harm in this many windows, as one pause can straddle two.
pub const LEAST_STEADY_WINDOWS: i64 = 3;
/// And in so many out of so many of the windows that it spans.
pub const STEADY_SHARE: (i64, i64) = (2, 3);
/// Harm that comes and goes, with no culprit to point at, must cost this much. Less could be the
/// host's own pauses.
pub const LEAST_SPORADIC_NS: f64 = 1e9;
/// Or this much at once, which is beyond such a pause.
pub const LONG_PAUSE_NS: f64 = 500e6;
/// A disk that is slow by less than [`HOSTS_DELAY_NS`] must be so for this long on end.
pub const LEAST_ON_END_NS: i64 = 2_000_000_000;
/// Evidence takes harms that are no further apart than this as one stretch, with the time between.
pub const STRETCHES_APART_NS: i64 = 2_000_000_000;
/// A root explains a harm if it covers at least one part in this many of its time. Their edges
/// never agree exactly.
pub const COVERED_ONE_IN: i64 = 2;
/// Part of an incident is given for a period in which it cost this share of the time, or of its whole.
pub const LEAST_SHARE_OF_PERIOD: f64 = 0.1;
/// And for chosen victims who lost this much. A service's loss is spread over its processes.
pub const LEAST_CHOSEN_NS: f64 = LEAST_LOST_NS / 10.0;
/// A period is judged with this much on either side. If that finds nothing, it may all have been bad, so
/// the next is tried.
pub const REACHES_NS: [i64; 2] = [60_000_000_000, 1_800_000_000_000];

// Ranking.

/// People notice, and services time out, by the second.
pub const FELT_OVER_NS: i64 = 1_000_000_000;
/// A task that moves this much for each time that it waits is a bulk job. A commit or a lookup moves
/// a few pages, and readahead starts at half of this.
pub const BULK_BYTES_PER_WAIT: f64 = 256.0 * 1024.0;
/// It must move this much in all. Any program reads ahead in a few files as it starts.
pub const LEAST_BULK_BYTES: f64 = 4.0 * 1024.0 * 1024.0;
/// A task is a bulk job too with this many reads or direct writes under way whenever it waits, as in a scan.
pub const BULK_DEPTH: f64 = 4.0;
/// A bulk job's time counts for this much, as nobody waits for any one of its I/Os.
pub const BULK_WEIGHT: f64 = 0.1;
/// Another finding is a close call if it was felt this much of the first.
pub const CLOSE_SHARE: f64 = 0.5;

// The thinned past.

/// A period is judged with this much on either side, which costs little there.
pub const THINNED_REACH_NS: i64 = 3_600_000_000_000;
/// An episode is left to the events unless this share of it lies outside them. Windows blur its edges.
pub const LEAST_SHARE_BEYOND_EVENTS: f64 = 0.25;
