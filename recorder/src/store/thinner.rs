//! The thread that watches each segment's piece and adds it to the metrics and the thinned past, so
//! that the rings are drained meanwhile.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;

use iorec_schema::layout::SegmentName;
use iorec_thin::{Change, Past, Piece, Sign, Stored, Watch, WatchLimits};

use crate::background;
use crate::metrics::Board;

/// Pieces that may wait. It only falls so far behind if its folder's disk stalls.
const MOST_WAITING: usize = 16;
/// How long the recorder's exit waits for the last piece.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);

/// What the thinned past is kept in.
#[derive(Clone)]
pub struct Home {
    pub root: PathBuf,
    pub budget_bytes: u64,
    pub keep_for_ns: i64,
    pub adopted: Vec<Stored>,
}

impl Home {
    fn into_past(self) -> Past {
        Past::new(&self.root, self.budget_bytes, self.keep_for_ns, self.adopted)
    }
}

enum Job {
    Keep {
        piece: Piece,
        /// Its segment, if that was written.
        segment: Option<SegmentName>,
        /// The folder has been made anew.
        new_home: Option<Home>,
    },
    /// It is for the metrics alone.
    Count(Piece),
}

enum Report {
    Seen(Vec<Sign>),
    Kept { changes: Vec<Change>, held: Held },
}

#[derive(Clone, Copy, Default)]
pub struct Held {
    pub bytes: u64,
    /// On the wall clock.
    pub since_ns: Option<i64>,
}

impl Held {
    fn of<'a>(files: impl Iterator<Item = &'a Stored>) -> Self {
        files.fold(Self::default(), |held, file| Self {
            bytes: held.bytes + file.bytes,
            since_ns: held.since_ns.into_iter().chain([file.name.start_ns]).min(),
        })
    }
}

pub struct Thinner {
    jobs: SyncSender<Job>,
    reports: Receiver<Report>,
    unstarted: Option<(Receiver<Job>, Sender<Report>)>,
    home: Home,
    has_moved: bool,
    board: Option<Arc<Board>>,
    /// Pieces that it has yet to report on.
    pending: usize,
    pub held: Held,
    pub signs: Vec<Sign>,
}

impl Thinner {
    pub fn new(home: Home) -> Self {
        let ((jobs, waiting), (done, reports)) =
            (mpsc::sync_channel(MOST_WAITING), mpsc::channel());
        let (held, unstarted) = (Held::of(home.adopted.iter()), Some((waiting, done)));
        Self {
            jobs,
            reports,
            unstarted,
            home,
            has_moved: false,
            board: None,
            pending: 0,
            held,
            signs: Vec::new(),
        }
    }

    pub fn start(
        &mut self,
        limits: WatchLimits,
        board: Option<Arc<Board>>,
        priority: i32,
    ) -> io::Result<()> {
        let Some((waiting, done)) = self.unstarted.take() else { return Ok(()) };
        let home = self.home.clone();
        self.board.clone_from(&board);
        background::spawn("iorec-thin", priority, move || {
            work(home, Watch::new(limits), board.as_deref(), &waiting, &done);
        })
    }

    pub fn move_to(&mut self, root: &Path, adopted: Vec<Stored>) {
        self.held = Held::of(adopted.iter());
        (self.home.root, self.home.adopted, self.has_moved) = (root.to_owned(), adopted, true);
    }

    /// Returns false if the thread is too far behind to take it.
    pub fn add(&mut self, piece: Piece, segment: Option<SegmentName>) -> bool {
        let new_home = self.has_moved.then(|| self.home.clone());
        let is_taken = self.send(Job::Keep { piece, segment, new_home });
        self.has_moved &= !is_taken;
        self.pending += usize::from(is_taken);
        is_taken
    }

    /// For a piece that there is nowhere to keep.
    pub fn only_count(&self, piece: Piece) {
        if self.board.is_some() {
            self.send(Job::Count(piece));
        }
    }

    fn send(&self, job: Job) -> bool {
        let is_taken = self.jobs.try_send(job).is_ok();
        self.board.iter().filter(|_| !is_taken).for_each(|board| board.miss_segment());
        is_taken
    }

    pub fn is_at_work(&self) -> bool {
        self.pending > 0
    }

    /// Takes in what the thread has done, and with `waits` all that it has yet to do.
    pub fn collect(&mut self, waits: bool) -> Vec<Change> {
        let (mut all, patience) = (Vec::new(), if waits { FINISH_TIMEOUT } else { Duration::ZERO });
        let deadline = std::time::Instant::now() + patience;
        while self.is_at_work()
            && let Ok(report) = self.reports.recv_timeout(background::time_until(deadline))
        {
            match report {
                Report::Seen(signs) => self.signs.extend(signs),
                Report::Kept { changes, held } => {
                    (self.pending, self.held) = (self.pending - 1, held);
                    all.extend(changes);
                }
            }
        }
        all
    }
}

fn work(
    home: Home,
    mut watch: Watch,
    board: Option<&Board>,
    waiting: &Receiver<Job>,
    done: &Sender<Report>,
) {
    // Nobody listens once the recorder is on its way out.
    let report = |report| drop(done.send(report));
    let (mut root, mut past) = (home.root.clone(), home.into_past());
    for job in waiting {
        let (piece, segment, new_home) = match job {
            Job::Keep { piece, segment, new_home } => (piece, segment, new_home),
            Job::Count(piece) => {
                board.inspect(|board| board.add_segment(&piece, None));
                continue;
            }
        };
        if let Some(home) = new_home {
            (root, past) = (home.root.clone(), home.into_past());
        }
        report(Report::Seen(watch.look(&piece)));
        let segment = segment.as_ref().map(|name| (root.as_path(), name));
        board.inspect(|board| board.add_segment(&piece, segment));
        let now_ns = piece.marker.end_ts_ns + piece.marker.wall_drift_ns;
        past.add(piece);
        past.age(now_ns);
        report(Report::Kept { changes: past.take_changes(), held: Held::of(past.files()) });
    }
}
