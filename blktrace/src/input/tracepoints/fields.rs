//! What a block tracepoint prints, in any kernel's format:
//! <https://github.com/gregkh/linux/blob/v6.12.122/include/trace/events/block.h>
//!
//! ```text
//! 8,0 WS [BYTES] [(COMMAND)] SECTOR + SECTORS [PRIORITY] [TASK OR ERROR]
//! dev=8388608 sector=64 nr_sector=8 rwbs=WS comm=fio
//! ```
//!
//! Sectors have 512 bytes and count from the start of the disk, whatever the device.

use memchr::memmem;

use crate::input::cursor::Cursor;
use crate::input::rwbs;
use crate::trace::{Comm, Kind, Trace, category, comm_from};

/// With the categories that blktrace would give it. The others say nothing more: `block_rq_error`
/// repeats a completion, and plugs name no device.
pub fn kind_of(name: &[u8]) -> Option<(Kind, u32)> {
    Some(match name.strip_prefix(b"block_")? {
        b"bio_queue" => (Kind::Queue, 0),
        b"bio_backmerge" => (Kind::BackMerge, 0),
        b"bio_frontmerge" => (Kind::FrontMerge, 0),
        b"bio_remap" => (Kind::Remap, 0),
        b"bio_complete" => (Kind::Complete, category::COMPLETE),
        b"split" => (Kind::Split, 0),
        b"getrq" => (Kind::GetRequest, 0),
        b"sleeprq" => (Kind::Sleep, 0),
        b"io_start" => (Kind::Start, category::FS),
        b"io_done" => (Kind::Done, category::FS),
        b"rq_insert" => (Kind::Insert, category::FS),
        b"rq_merge" => (Kind::BackMerge, category::FS),
        b"rq_issue" => (Kind::Dispatch, category::FS),
        b"rq_requeue" => (Kind::Requeue, category::FS),
        b"rq_remap" => (Kind::Remap, category::FS),
        b"rq_complete" => (Kind::Complete, category::FS | category::COMPLETE),
        _ => return None,
    })
}

/// What decides an event's operation and size.
#[derive(Default)]
struct Shape<'a> {
    rwbs: &'a [u8],
    sectors: u32,
    bytes: u32,
    has_command: bool,
}

/// `trace` has its kind.
pub fn parse(text: &[u8], trace: &mut Trace) -> Option<()> {
    let text = text.trim_ascii();
    let shape = match text.strip_prefix(b"[FAILED TO PARSE] ").unwrap_or(text) {
        named if named.starts_with(b"dev=") => parse_named(named, trace)?,
        printed => parse_printed(&mut Cursor(printed), trace)?,
    };
    trace.categories |= rwbs::categories(shape.rwbs)?;
    trace.target = trace.device;
    let is_nowhere = trace.sector == u64::MAX || (trace.sector == 0 && shape.sectors == 0);
    let is_command = shape.has_command
        || (shape.bytes > 0 && shape.sectors == 0)
        || (shape.rwbs.starts_with(b"N") && is_nowhere);
    if is_command && trace.has(category::FS) {
        trace.categories |= category::PASSTHROUGH;
        trace.bytes = shape.bytes;
    } else {
        trace.bytes = shape.sectors.checked_mul(512)?;
    }
    Some(())
}

fn parse_printed<'a>(text: &mut Cursor<'a>, trace: &mut Trace) -> Option<Shape<'a>> {
    trace.device = text.device()?;
    let mut shape = Shape { rwbs: text.word(), ..Shape::default() };
    let mut number = text.number::<u64>();
    if text.after(b'(').is_some() {
        shape.bytes = number.unwrap_or(0).try_into().ok()?;
        shape.has_command = !text.until(b')')?.is_empty();
        number = text.number();
    }
    trace.sector = number?;
    if trace.kind == Kind::Split {
        trace.value = text.after(b'/')?.number()?;
    } else {
        shape.sectors = text.after(b'+')?.number()?;
    }
    if trace.kind == Kind::Remap {
        trace.source = text.after(b'<')?.after(b'-')?.after(b'(')?.device()?;
        trace.value = text.after(b')')?.number()?;
        return Some(shape);
    }
    text.until(b'[')?;
    if matches!(trace.kind, Kind::Complete | Kind::Requeue) {
        trace.error = text.error()?;
        text.after(b']')?;
    } else {
        trace.comm = bracketed_comm(text.0)?;
    }
    Some(shape)
}

/// A name can hold a bracket, and perf can print more after it.
fn bracketed_comm(text: &[u8]) -> Option<Comm> {
    let near = &text[..text.len().min(size_of::<Comm>())];
    let is_end = |&end: &usize| text.get(end + 1).is_none_or(u8::is_ascii_whitespace);
    Some(comm_from(&text[..memchr::memrchr_iter(b']', near).find(is_end)?]))
}

/// trace-cmd prints these with -R, and when it does not understand the kernel's format.
fn parse_named<'a>(text: &'a [u8], trace: &mut Trace) -> Option<Shape<'a>> {
    let field = |name: &[u8]| Some(Cursor(&text[memmem::find(text, name)? + name.len()..]));
    let number = |name: &[u8]| field(name)?.number::<u64>();
    let small = |name: &[u8]| u32::try_from(number(name)?).ok();
    (trace.device, trace.sector) = (small(b"dev=")?, number(b" sector=")?);
    let mut shape = Shape { rwbs: field(b" rwbs=")?.word(), ..Shape::default() };
    shape.bytes = small(b" bytes=").unwrap_or(0);
    match trace.kind {
        Kind::Split => trace.value = number(b" new_sector=")?,
        _ => shape.sectors = small(b" nr_sector=")?,
    }
    match trace.kind {
        Kind::Remap => {
            (trace.source, trace.value) = (small(b" old_dev=")?, number(b" old_sector=")?)
        }
        Kind::Complete => trace.error = field(b" error=").or(field(b" errors="))?.error()?,
        Kind::Requeue => {}
        _ => {
            let rest = field(b" comm=")?.0;
            trace.comm = comm_from(&rest[..memmem::find(rest, b" cmd=").unwrap_or(rest.len())]);
        }
    }
    Some(shape)
}
