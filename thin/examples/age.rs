//! Coarsens a recording's thinned past in place, as if so many hours had passed since its end.

use std::error::Error;

use iorec_thin::{Change, age_folder};

/// A quarter of the recorder's default `--keep`.
const BUDGET_BYTES: u64 = 64 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let [folder, hours] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: age FOLDER HOURS".into());
    };
    let passed_ns = (hours.parse::<f64>()? * 3600e9) as i64;
    let mut past = age_folder(folder.as_ref(), BUDGET_BYTES, passed_ns)?;
    for change in past.take_changes() {
        if let Change::Failed(problem) = change {
            return Err(format!("{problem:?}").into());
        }
    }
    println!("{} pieces, {} KiB", past.files().count(), past.bytes() >> 10);
    Ok(())
}
