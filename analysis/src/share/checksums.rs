//! A bundle's `SHA256SUMS`.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ring::digest;

use crate::text::hex;

/// Gives every file, named from the root.
pub fn write(root: &Path) -> io::Result<Vec<PathBuf>> {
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
