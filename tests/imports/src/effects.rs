//! What only a command may do. A library leaves the terminal and the process to its caller, who
//! may be a server or a Python program.

use crate::module::Module;
use crate::resolve::{Reference, Target};

/// The files and folders that are commands. All else is a library.
const COMMANDS: &[&str] = &[
    "python",
    "query",
    "viewer",
    "recorder/src/commands",
    "recorder/src/lib.rs",
    "recorder/src/main.rs",
    "tests",
];

/// Each effect, and the paths that have it. A path stands for all that is under it.
const EFFECTS: &[(&str, &[&str])] = &[
    ("print", &["print!", "println!", "eprint!", "eprintln!", "dbg!"]),
    ("print", &["std::print", "std::println", "std::eprint", "std::eprintln", "std::dbg"]),
    ("use a standard stream", &["std::io::stdin", "std::io::stdout", "std::io::stderr"]),
    ("use a standard stream", &["tokio::io::stdin", "tokio::io::stdout", "tokio::io::stderr"]),
    ("use a standard stream", &["rustix::stdio"]),
    ("exit", &["std::process::exit", "std::process::abort", "libc::exit", "libc::_exit"]),
    ("read the command line", &["std::env::args", "std::env::args_os"]),
    ("read the command line", &["clap", "clap_complete", "clap_mangen"]),
    ("read the environment", &["std::env::var", "std::env::var_os", "libc::getenv"]),
    ("read the environment", &["std::env::vars", "std::env::vars_os"]),
    ("read the environment", &["std::env::home_dir", "std::env::temp_dir"]),
    ("read the environment", &["object_store::aws::AmazonS3Builder::from_env"]),
    ("read the system's time zone", &["jiff::tz::TimeZone::system", "jiff::Zoned::now"]),
    ("read the system's time zone", &["jiff::tz::TimeZone::try_system"]),
];

pub fn in_libraries(modules: &[Module], references: &[Reference]) -> Vec<String> {
    let fault = |reference: &Reference| {
        let file = &modules[reference.from].file;
        let Target::Foreign(path) = &reference.target else { return None };
        let effect = effect_of(path)?;
        let is_command = COMMANDS.iter().any(|command| file.starts_with(command));
        let (file, line) = (file.display(), reference.line);
        (!is_command).then(|| format!("{file}:{line} uses {path}, but only a command may {effect}"))
    };
    references.iter().filter_map(fault).collect()
}

fn effect_of(path: &str) -> Option<&'static str> {
    let is_under = |prefix: &&str| {
        path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    EFFECTS.iter().find(|(_, paths)| paths.iter().any(is_under)).map(|(effect, _)| *effect)
}
