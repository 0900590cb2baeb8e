//! Installs the pages' libraries and bundles the pages, all in `OUT_DIR`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PACKAGE_FILES: [&str; 3] = ["package.json", "package-lock.json", ".npmrc"];
const OTHER_INPUTS: [&str; 3] = ["bundle.mjs", "tsconfig.json", "src"];

fn main() {
    for input in PACKAGE_FILES.iter().chain(&OTHER_INPUTS) {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    if let Err(error) = install(&out).and_then(|()| bundle(&out)) {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn install(out: &Path) -> io::Result<()> {
    // Written last, so that an interrupted installation is done again.
    let installed_lock = out.join("node_modules/installed-lock.json");
    let lock = fs::read("package-lock.json")?;
    if fs::read(&installed_lock).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    for file in PACKAGE_FILES {
        fs::write(out.join(file), fs::read(file)?)?;
    }
    let flags = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
    run(Command::new("npm").arg("ci").args(flags).current_dir(out))?;
    fs::write(installed_lock, lock)
}

fn bundle(out: &Path) -> io::Result<()> {
    let script = out.join("bundle.mjs");
    fs::write(&script, fs::read("bundle.mjs")?)?;
    run(Command::new("node").arg(script).arg("src").arg(out))
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| {
        io::Error::other(format!(
            "cannot run {program}: {error}\nioquery's pages are built with npm and Node.js 18 or \
             later. On Debian: apt-get install nodejs npm"
        ))
    })?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("{program} failed to build ioquery's pages:\n{complaint}")))
}
