//! `ioquery share`: a bundle for someone outside.
//!
//! The segments are rewritten first, with pseudonyms. Everything else is made from those copies, so
//! it cannot hold a name that they lack.

pub mod archive;
mod columns;
mod pseudonyms;

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use jiff::tz::TimeZone;
use ring::digest;

use self::archive::Archive;
pub use self::pseudonyms::Pseudonyms;
use crate::cli::{NameKind, Places, ShareOptions};
use crate::engine::Engine;
use crate::error::Error;
use crate::export::cut::Cutter;
use crate::export::tables::{self, Plan};
use crate::recording::listing::{Listing, Location};
use crate::recording::{self, Recording};
use crate::sql::fill;
use crate::{output, report, scratch, time};

const DEVICES: &str = "SELECT host, device, parent, vendor, model, firmware, serial, size_bytes, scheduler, \
    write_cache FROM devices ORDER BY host, device";

pub async fn run(options: &ShareOptions) -> Result<(), Error> {
    let out = std::path::absolute(&options.out)
        .map_err(Error::writing(&options.out))?
        .components()
        .collect::<PathBuf>();
    let archive = Archive::named(&out);
    let name = archive
        .map_or(out.file_name().unwrap_or_default().to_string_lossy(), |(_, name)| name.into());
    let map =
        options.map.clone().unwrap_or_else(|| out.with_file_name(format!("{name}.names.json")));
    check(options, &out, &map)?;
    let here = std::env::current_dir().unwrap_or_default();
    let shown_map = map.strip_prefix(here).unwrap_or(&map);

    let engine = Engine::open(&options.recorded)?;
    engine.require_segments()?;
    let mut cutter = Cutter::new(&options.places, &engine.recording)?;
    cutter.pseudonyms = Some(Pseudonyms::open(&map, &options.keep)?);
    let staging = scratch::folder_in(parent(&out).to_owned())?;
    let (copies, bundle) = (staging.join("copies"), staging.join("bundle"));
    copy(&engine.recording, &mut cutter, &copies)?;

    let location = Location::new(&copies)?;
    let copied =
        Recording::read(&location, &Listing::read(&location)?, engine.recording.period, |_| true)?;
    let engine = Engine::quietly(copied, &options.recorded)?;
    let plan = Plan {
        format: "parquet",
        tables: crate::tables::docs(),
        places: Places::default(),
        is_incremental: false,
    };
    tables::write(&engine, &plan, &bundle).await?;
    let page = report::page(&engine, &Places::default().selection()).await?;
    let readme = readme(&engine, &options.keep).await?;
    let finish = || {
        fs::write(bundle.join("report.html"), page)?;
        fs::write(bundle.join("README.md"), readme)?;
        let files = write_checksums(&bundle)?;
        let Some((archive, _)) = archive else { return Ok(bundle.clone()) };
        archive
            .pack(&bundle, &files, "bundle", &staging.join("archive"))
            .map(|()| staging.join("archive"))
    };
    let finished = finish().map_err(Error::writing(&out))?;
    cutter.pseudonyms.iter().try_for_each(|pseudonyms| pseudonyms.save(&map))?;
    fs::rename(finished, &out).map_err(Error::writing(&out))?;
    if !cutter.disks.is_empty() {
        let names: Vec<_> = cutter.disks.iter().map(|disk| &*disk.device).collect();
        output::report(
            "note",
            format!(
                "with what is stacked on or beneath them, the devices are {}",
                names.join(", ")
            ),
        );
    }
    output::report(
        "note",
        format!(
            "send {}, and keep {} to yourself: it has the real names",
            options.out.display(),
            shown_map.display()
        ),
    );
    Ok(())
}

fn check(options: &ShareOptions, out: &Path, map: &Path) -> Result<(), Error> {
    let is_taken = fs::symlink_metadata(out).is_ok()
        && !fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
    let (shown, unlisted) = (options.out.display(), columns::unlisted());
    let problem = match () {
        () if !unlisted.is_empty() => {
            format!("these columns are not known to be safe: {}", unlisted.join(", "))
        }
        () if options.out.to_string_lossy().starts_with(iorec_remote::SCHEME)
            || options.out.as_os_str() == "-" =>
        {
            "a bundle goes to a local folder or archive, so that you can look at it first".into()
        }
        () if out.extension().is_some_and(|extension| extension == "zip") => {
            "an archive's name ends in .tar, .tar.gz or .tar.zst".into()
        }
        () if is_taken => format!("{shown} exists already; choose a new name"),
        () if std::path::absolute(map).is_ok_and(|map| map.starts_with(out)) => {
            "the map of names must not be inside the bundle".into()
        }
        () => return fs::create_dir_all(parent(out)).map_err(Error::writing(out)),
    };
    Err(Error::Usage(problem))
}

fn copy(recording: &Recording, cutter: &mut Cutter, root: &Path) -> Result<(), Error> {
    for unit in &recording.units {
        if cutter.has_host(unit.segment.host()) {
            cutter.copy_segment(&unit.segment, root)?;
        }
    }
    recording
        .summaries
        .iter()
        .try_for_each(|file| cutter.copy_summary(file, recording, root).map(drop))?;
    recording
        .triggers
        .iter()
        .try_for_each(|file| cutter.copy_trigger(file, recording, root).map(drop))
}

async fn readme(engine: &Engine, kept: &[NameKind]) -> Result<String, Error> {
    let mut devices = engine.answer(DEVICES).await?.table()?;
    devices.remove_empty_columns();
    let hidden = NameKind::value_variants().iter().filter(|kind| !kept.contains(kind));
    let hidden: Vec<_> =
        hidden.filter_map(|kind| Some(kind.to_possible_value()?.get_name().to_owned())).collect();
    let names = match hidden.is_empty() {
        true => "All names are real.".to_owned(),
        false => format!(
            "These kinds of name are pseudonyms, which the sender can look up: {}.",
            hidden.join(", ")
        ),
    };
    let warnings = recording::warnings(&engine.recording, &TimeZone::UTC);
    let warnings =
        warnings.iter().fold(String::new(), |text, warning| text + "\nWarning: " + warning + "\n");
    let period = engine.recording.recorded_period();
    let columns: String =
        crate::tables::docs().iter().map(crate::tables::describe::as_text).collect();
    Ok(fill(
        include_str!("readme.md"),
        &[
            ("start", &time::display(period.start_ns, &TimeZone::UTC)),
            ("end", &time::display(period.end_ns, &TimeZone::UTC)),
            ("names", &names),
            ("warnings", &warnings),
            ("devices", &devices.take_lines(true).join("\n")),
            ("columns", columns.trim_end()),
        ],
    ))
}

/// Gives every file, named from the root.
fn write_checksums(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let found = if entry.file_type()?.is_dir() { &mut folders } else { &mut files };
            found.push(folder.join(entry.file_name()));
        }
    }
    files.sort();
    let (mut sums, mut buffer) = (String::new(), vec![0; 1 << 16]);
    for path in &files {
        let (mut file, mut hash) =
            (File::open(root.join(path))?, digest::Context::new(&digest::SHA256));
        while let read @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..read]);
        }
        let _ = writeln!(sums, "{}  {}", hex(hash.finish().as_ref()), path.display());
    }
    files.push("SHA256SUMS".into());
    fs::write(root.join("SHA256SUMS"), sums).map(|()| files)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
