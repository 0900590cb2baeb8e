//! The thresholds by which a disk's speed and a neighbour are judged, each with its reason.
//!
//! They stand here, below the diagnosis, because the `blame` table and `neighbours` use them too.
//! Those that only the diagnosis uses are in `diagnosis/thresholds.rs`.

// What counts as harm.

/// A delay must add this much to each I/O. A busy CPU can delay a completion by less.
pub const LEAST_DELAY_NS: f64 = 1e6;
/// A busy host can add this much to an I/O: a tick of the scheduler on the way down, or on the way up.
pub const HOSTS_DELAY_NS: f64 = 4e6;
/// It does so only to some. A disk that is slow by less leaves at most this share of its requests quick.
pub const MOST_QUICK_SHARE: f64 = 0.1;
/// Tasks must lose this much in all. Less is a hiccup.
pub const LEAST_LOST_NS: f64 = 300e6;
/// An I/O is stuck once it has been the oldest for this long. No working disk pauses so long.
pub const STUCK_NS: i64 = 2_000_000_000;
/// An I/O that outlived a timeout, a reset or a lost path was stuck if it took this long. Timeouts
/// are set in whole seconds, and a failover that works takes far less than one.
pub const STUCK_WITH_REASON_NS: i64 = iorec_schema::thinned::GIVEN_UP_NS;
/// A call or an I/O that moved this much each second was at work, however long it took.
pub const WORKING_BYTES_PER_S: f64 = 1e6;

// When a neighbour is to blame.

/// It asks this many times more of the disk than its victim. Equals are not to blame.
pub const HEAVIER_FACTOR: f64 = 2.0;
/// Waiting behind it makes the victim's I/O this many times slower, so it is half of the latency.
pub const NEIGHBOUR_FACTOR: f64 = 2.0;
/// The victim is this many times slower than without it. Otherwise removing it would gain little.
pub const SLOWER_THAN_ALONE_FACTOR: f64 = 1.5;

// What is usual for a disk.

/// The shortest window in which a disk is judged. A slow disk still has a mean in it.
pub const SHORTEST_WINDOW_NS: i64 = 250_000_000;
/// Requests that make a mean worth comparing with.
pub const ENOUGH_REQUESTS: f64 = 16.0;
/// Requests that must find the driver empty before their mean is trusted. One or two could have
/// been luck, such as a hit in the drive's cache.
pub const ENOUGH_UNLOADED_REQUESTS: f64 = 3.0;
/// A good time is the best but for one in this many, as the very best could be luck.
pub const GOOD_TIME_ONE_IN: usize = 20;
/// Up to this size, the transfer is a small part of any disk's time.
pub const SMALL_REQUEST_BYTES: u32 = 64 << 10;
/// A volume passes a larger I/O on piece by piece, so its time there is that of the disk beneath.
pub const LARGEST_PIECE_BYTES: u32 = 1 << 20;

// When a disk is slower than its load explains.

/// Healthy disks vary by this much from moment to moment.
pub const LEAST_SLOWDOWN_FACTOR: f64 = 2.0;
/// What a small request takes on the slowest kind of healthy disk: a seek and half a turn.
pub const SEEK_NS: f64 = 10e6;
/// With nothing to compare, a disk or a flush must be this many times slower than a seek, or than
/// the disk's other requests.
pub const CLEARLY_SLOW_FACTOR: f64 = 4.0;
/// A load this much higher is still the same load.
pub const LOAD_MARGIN: f64 = 1.5;
/// The margin once the queue has grown, as the disk may then just have reached its limit.
pub const LOAD_MARGIN_NEAR_LIMIT: f64 = 1.1;
/// A queue has grown when it is this many times deeper, which is another level of load.
pub const GROWN_QUEUE_FACTOR: f64 = 2.0;
/// This many requests more than at the time compared with can be chance.
pub const CHANCE_REQUESTS: f64 = 4.0;
/// One in this many of a window's requests must be of kinds that the time compared with had too.
/// Otherwise the two did different work.
pub const COMPARABLE_ONE_IN: f64 = 4.0;
/// A disk with a rate limit allows a shorter burst, which says nothing of what it can keep up.
pub const SUSTAINED_NS: f64 = 750e6;
/// A disk that is busy for less than this share of the time does not set its requests' pace.
pub const SATURATED_SHARE: f64 = 0.7;
/// Below this mean depth, requests hardly overlap, so each had the disk to itself.
pub const ALONE_DEPTH: f64 = 1.1;
/// Flushes are slow in their own right when they slowed this many times more than data did.
pub const FLUSH_SLOWER_THAN_DATA_FACTOR: f64 = 2.0;

// How far a healthy disk wanders.

/// The best windows from which the ordinary ones are gathered. Fewer have no quartiles.
pub const SPREAD_SEED_WINDOWS: usize = 4;
/// Ordinary windows reach this many times their quartiles' ratio beyond the upper one: Tukey's fence.
pub const FENCE_SPREADS: f64 = 1.5;
/// And at least this factor beyond it, as the best windows alone lie close together.
pub const FENCE_MARGIN: f64 = 1.5;
/// A typical window that is less than this much slower than a good one is so by chance.
pub const LEAST_WANDER: f64 = 1.25;
/// No healthy disk is typically more than this many times slower than at a good time.
pub const MOST_WANDER: f64 = 4.0;

// When writes are a burst, and what it accounts for.

/// It writes this many times more than the disk's median window before it.
pub const WRITE_BURST_FACTOR: f64 = 4.0;
/// That median is of up to this many windows, which is half a minute.
pub const QUIET_WINDOWS: usize = 120;
/// And of at least this many, or the recording may have begun in the middle of the writes.
pub const LEAST_QUIET_WINDOWS: usize = 4;
/// Any disk takes this rate of writes as they come.
pub const LEAST_BURST_BYTES_PER_S: f64 = 4e6;
/// And any disk's cache is soon rid of this much.
pub const LEAST_BURST_BYTES: f64 = 16e6;
/// A burst, or a slow time, goes on over a gap of this many windows. A flusher pauses as long.
pub const BURST_GAP_WINDOWS: i64 = 4;
/// Requests count in the window in which they end, so a burst's edges are this uncertain.
pub const BURST_EDGE_WINDOWS: i64 = 2;
/// A disk works off a burst at this rate or more, as even a small cloud volume does.
pub const DRAIN_BYTES_PER_S: f64 = 10e6;
/// Slowness that lasts longer than this after a burst could be anything.
pub const LONGEST_LINGER_NS: i64 = 30_000_000_000;
/// A disk has shown that it can carry a burst if it was well for this many windows of it in a row.
pub const CARRIED_WINDOWS: usize = 6;
/// One who wrote less than this share of what the heaviest did is a bystander.
pub const MAIN_WRITER_SHARE: f64 = 0.25;

// When a smaller slowdown counts, because it lasts.

/// A disk that takes twice as long shows as this, as part of each request's time is the host's.
pub const LASTING_FACTOR: f64 = 1.5;
/// It must last this long. A commit, a cache flush or a busy CPU passes sooner.
pub const LASTING_NS: i64 = 6_000_000_000;
/// A disk that is slower still need last only so many times less, as a busy host can double any time.
pub const MOST_HASTENED: f64 = 1.5;
/// One that is this many times slower than its other windows, by more than a busy host adds, need last
/// only [`MARKED_NS`].
pub const MARKED_FACTOR: f64 = 2.5;
pub const MARKED_NS: i64 = 2_000_000_000;
/// It must rest on this many requests, whose mean is then good to about a tenth.
pub const LASTING_REQUESTS: f64 = 100.0;
/// This share of its windows that can be compared must be slow, or it is ragged.
pub const LASTING_SHARE: f64 = 0.75;
/// This many windows in a row may look well by chance without ending it.
pub const LASTING_GAP_WINDOWS: i64 = 3;
/// The disk's own spread is known from this many other windows. Fewer have no quartiles to speak of.
pub const ENOUGH_OTHER_WINDOWS: usize = 6;
/// The share of writes may differ by this much in the same work, as a window samples it roughly.
pub const SAME_WRITE_SHARE: f64 = 0.25;
/// A disk is busy for this much longer with each request only if it is slower. Less is noise.
pub const BUSIER_FACTOR: f64 = 1.15;

// When a rate sits on a ceiling.

/// Requests take this many times longer than at the disk's best. Two equals make each other twice as
/// slow on any disk.
pub const AT_CEILING_FACTOR: f64 = 3.0;
/// A rate or a latency was kept up if this many windows in a row had it. Fewer could be a burst.
pub const KEPT_UP_WINDOWS: usize = 3;
/// A rate is taken over this many windows, as limits are kept by the second and not more finely.
pub const RATE_WINDOWS: usize = 4;
/// It must be flat for this many, so that two rates with no window in common agree.
pub const FLAT_WINDOWS: usize = 9;
/// A flat rate keeps within this share of its median. A disk that is merely busy wanders further.
pub const FLAT_SPREAD: f64 = 0.03;
/// Or within this many requests, as one may end on either side of each edge.
pub const CHANCE_IN_A_FLAT_RATE: f64 = 2.0;
/// For this share of the time. A pause of the host spoils the rest.
pub const FLAT_SHARE: f64 = 0.65;
/// Burst credits allow at least this many times the rate that follows them.
pub const BURST_FACTOR: f64 = 2.0;
/// A driver refuses requests if it is empty for this share of the time while some are ready.
pub const WITHHELD_SHARE: f64 = 0.3;
/// A gap between completions is even within this share of the mean gap. By chance, 30% are.
pub const EVEN_GAP_SPREAD: f64 = iorec_schema::thinned::EVEN_GAP_SPREAD;
/// A disk paces its completions if this share of the gaps are even.
pub const PACED_SHARE: f64 = 0.7;
/// And it holds about four requests or more. Fewer may take turns evenly by chance.
pub const PACED_DEPTH: f64 = 3.5;
