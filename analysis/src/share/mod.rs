//! A bundle for someone outside.
//!
//! The segments are rewritten first, with pseudonyms. Everything else is made from those copies, so
//! it cannot hold a name that they lack.

mod checksums;
mod readme;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::engine::{Engine, tables};
use crate::error::{Error, ShareError};
use crate::export::subset::Subset;
use crate::model::recording::archive::Archive;
use crate::model::recording::listing::Listing;
use crate::model::recording::{DiskName, Location, Recording};
use crate::model::selection::{Places, Selection};
use crate::pseudonyms::{NameKind, Pseudonyms, unjudged_columns};
use crate::scratch::folder_of;
use crate::{export, report};

pub struct Options {
    /// A new folder, or an archive whose name ends in .tar, .tar.gz or .tar.zst.
    pub out: PathBuf,
    /// Where the key and the real names go. By default NAME.names.json, beside the bundle.
    pub map: Option<PathBuf>,
    pub places: Places,
    /// Kinds of name to leave as they are.
    pub keep: Vec<NameKind>,
}

/// One that has a place to go.
pub struct Bundle<'a> {
    options: &'a Options,
    /// Absolute.
    out: PathBuf,
    pub map: PathBuf,
}

impl<'a> Bundle<'a> {
    /// Refuses a bad destination, which needs no recording to be opened.
    pub fn new(options: &'a Options) -> Result<Self, Error> {
        let out = std::path::absolute(&options.out).map_err(Error::writing(&options.out))?;
        let out: PathBuf = out.components().collect();
        let name = Archive::named(&out)
            .map_or(out.file_name().unwrap_or_default().to_string_lossy(), |(_, name)| name.into());
        let beside = out.with_file_name(format!("{name}.names.json"));
        let bundle = Self { options, map: options.map.clone().unwrap_or(beside), out };
        bundle.check()?;
        fs::create_dir_all(folder_of(&bundle.out)).map_err(Error::writing(&bundle.out))?;
        Ok(bundle)
    }

    fn check(&self) -> Result<(), ShareError> {
        let (out, given, unjudged) = (&self.out, &self.options.out, unjudged_columns());
        let is_taken = fs::symlink_metadata(out).is_ok()
            && !fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
        if !unjudged.is_empty() {
            Err(ShareError::UnjudgedColumns(unjudged))
        } else if given.to_string_lossy().starts_with(iorec_remote::SCHEME)
            || given.as_os_str() == "-"
        {
            Err(ShareError::NotLocal)
        } else if out.extension().is_some_and(|extension| extension == "zip") {
            Err(ShareError::UnknownArchive)
        } else if is_taken {
            Err(ShareError::Exists(given.clone()))
        } else if std::path::absolute(&self.map).is_ok_and(|map| map.starts_with(out)) {
            Err(ShareError::MapInBundle)
        } else {
            Ok(())
        }
    }

    /// Gives the chosen devices with what is stacked on or beneath them, if any were chosen.
    pub async fn write(&self, engine: &Engine) -> Result<BTreeSet<DiskName>, Error> {
        let (Self { options, out, map }, original) = (self, &*engine.recording);
        let environment = &original.environment;
        original.require_segments()?;
        let mut subset = Subset::new(&options.places, original)?;
        subset.pseudonyms = Some(Pseudonyms::open(map, &options.keep)?);
        let staging = environment.scratch.folder_in(folder_of(out))?;
        staging.stand_for(&options.out);
        let [copies, bundle, packed] =
            ["copies", "bundle", "archive"].map(|name| staging.join(name));
        copy(original, &mut subset, &copies)?;

        let location = Location::new(&copies, environment)?;
        let listing = Listing::read(&location)?;
        let copied = Recording::read(&location, &listing, original.period, environment, |_| true)?;
        let engine = Engine::over_copy(copied)?;
        export::tables::write(&engine, &export::tables::Options::new(tables::docs()), &bundle)
            .await?;
        let page = report::page(&engine, &Selection::default()).await?;
        let readme = readme::text(&engine, &options.keep).await?;
        let finish = || {
            fs::write(bundle.join("report.html"), page)?;
            fs::write(bundle.join("README.md"), readme)?;
            let files = checksums::write(&bundle)?;
            let Some((archive, _)) = Archive::named(out) else { return Ok(&bundle) };
            archive.pack(&bundle, &files, "bundle", &packed).map(|()| &packed)
        };
        let finished = finish().map_err(Error::writing(out))?;
        staging.publish(|| {
            subset.pseudonyms.iter().try_for_each(|pseudonyms| pseudonyms.save(map))?;
            fs::rename(finished, out).map_err(Error::writing(out))
        })?;
        Ok(subset.disks)
    }
}

fn copy(recording: &Recording, subset: &mut Subset, root: &Path) -> Result<(), Error> {
    for unit in &recording.units {
        if subset.has_host(unit.segment.host()) {
            subset.copy_segment(&unit.segment, root)?;
        }
    }
    recording
        .summaries
        .iter()
        .try_for_each(|file| subset.copy_summary(file, recording, root).map(drop))?;
    recording
        .triggers
        .iter()
        .try_for_each(|file| subset.copy_trigger(file, recording, root).map(drop))
}
