//! The thresholds by which a disk's speed and a neighbour are judged, each with its reason.
//!
//! They stand here, below the diagnosis, because the `blame` table and `neighbours` use them too.
//! Those that only the diagnosis uses are in `diagnosis/thresholds.rs`.

// What counts as harm.

/// A delay must add this much to each I/O. A busy CPU can delay a completion by less.
pub const LEAST_DELAY_NS: f64 = 1e6;
/// Tasks must lose this much in all. Less is a hiccup.
pub const LEAST_LOST_NS: f64 = 300e6;
/// An I/O is stuck once it has been the oldest for this long. No working disk pauses so long.
pub const STUCK_NS: i64 = 2_000_000_000;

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
