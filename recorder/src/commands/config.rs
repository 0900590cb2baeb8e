//! `--config`: turns a TOML file's keys into the flags of the same names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches};
use toml::{Table, Value};

use super::flags::{self, Cli, DetailFlag, FamilyFlag};

const MAX_BYTES: u64 = 1 << 20;

/// Exits on a mistake.
pub fn parse() -> Cli {
    try_parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit())
}

fn try_parse(mut arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    // The file may supply what another flag requires.
    let mut program = Cli::command().ignore_errors(true);
    let matches = program.try_get_matches_from_mut(&arguments)?;
    if let Some((name, given)) = matches.subcommand()
        && let Ok(Some(path)) = given.try_get_one::<PathBuf>("config")
        && let Some(command) = Cli::command().find_subcommand(name)
    {
        let flags = read(path).and_then(|table| flags_of(&table, command, given));
        let in_file = |problem| {
            clap::Error::raw(ErrorKind::InvalidValue, format!("{}: {problem}\n", path.display()))
        };
        arguments.splice(2..2, flags.map_err(in_file)?.into_iter().map(OsString::from));
    }
    let matches = Cli::command().try_get_matches_from(arguments)?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    // clap can make one default depend on another flag, but only on its exact spelling.
    if let (flags::Command::Record(record), Some((_, given))) =
        (&mut cli.command, matches.subcommand())
        && matches!(record.detail, DetailFlag::Lite)
        && given.value_source("probes") == Some(ValueSource::DefaultValue)
    {
        record.probes = vec![FamilyFlag::Block];
    }
    Ok(cli)
}

fn read(path: &Path) -> Result<Table, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    std::io::Read::read_to_end(&mut std::io::Read::take(file, MAX_BYTES + 1), &mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("it is not UTF-8 text; save it as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}');
    let text = if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") };
    text.parse().map_err(|error: toml::de::Error| error.to_string().trim_end().to_owned())
}

fn flags_of(table: &Table, command: &Command, given: &ArgMatches) -> Result<Vec<String>, String> {
    let settable = || {
        command.get_arguments().filter(|flag| flag.get_long().is_some_and(|name| name != "config"))
    };
    let mut flags = Vec::new();
    for (key, value) in table {
        let name = key.to_lowercase().replace('_', "-");
        let Some(flag) = settable().find(|flag| flag.get_long() == Some(&name)) else {
            let known: Vec<_> = settable().filter_map(Arg::get_long).collect();
            return Err(format!("unknown key {key:?}; the keys are: {}", known.join(", ")));
        };
        let words = words_for(flag, &name, value).map_err(|problem| format!("{key}: {problem}"))?;
        let alone = Arg::new("value").long(name.clone()).action(flag.get_action().clone());
        let alone = alone
            .value_parser(flag.get_value_parser().clone())
            .value_delimiter(flag.get_value_delimiter());
        let alone = Command::new("iorec").no_binary_name(true).arg(alone);
        if let Err(error) = alone.try_get_matches_from(&words) {
            let text = error.to_string();
            let problem = text.split("\n\n").next().unwrap_or_default();
            return Err(format!("{key}: {}", problem.trim_start_matches("error: ")));
        }
        if given.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine) {
            flags.extend(words);
        }
    }
    Ok(flags)
}

fn words_for(flag: &Arg, name: &str, value: &Value) -> Result<Vec<String>, &'static str> {
    let word = |value: &Value| match value {
        Value::String(text) => Ok(format!("--{name}={text}")),
        Value::Integer(number) => Ok(format!("--{name}={number}")),
        Value::Float(number) => Ok(format!("--{name}={number}")),
        _ => Err("expected a string, a number or a list of them"),
    };
    match (flag.get_action().takes_values(), value) {
        (false, Value::Boolean(is_on)) => {
            Ok(is_on.then(|| format!("--{name}")).into_iter().collect())
        }
        (false, _) => Err("expected true or false"),
        // It would quietly mean the default, which for devices is all of them.
        (true, Value::Array(values)) if values.is_empty() => {
            Err("the list is empty; leave the key out for the default")
        }
        (true, Value::Array(values)) => values.iter().map(word).collect(),
        (true, value) => Ok(vec![word(value)?]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::flags::RecordFlags;

    fn record(content: &str, flags: &[&str]) -> Result<Box<RecordFlags>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let arguments = ["iorec", "record", "--config", file.path().to_str().unwrap()];
        match try_parse(arguments.iter().chain(flags).map(OsString::from).collect()) {
            Ok(Cli { command: flags::Command::Record(options) }) => Ok(options),
            Ok(_) => unreachable!(),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn the_command_line_overrides_the_file() {
        let content = "\u{feff}device = ['sda', 'sdb']\r\nkeep = '1M'\r\nkeep_for = 60\r\nallow-feedback = true\r\nupload = 'file:///x'";
        let options =
            record(content, &["--keep", "2M", "--upload-only-snapshots", "--", "true"]).unwrap();
        assert_eq!(
            (options.devices, options.keep),
            (vec!["sda".into(), "sdb".into()], Some(2 << 20))
        );
        assert_eq!((options.keep_for.unwrap().as_secs(), options.allow_feedback), (60, true));
        assert_eq!(record(content, &["-d", "sdc"]).unwrap().devices, ["sdc"]);
    }

    #[test]
    fn letter_case_and_spaces_do_not_matter() {
        let content =
            "Probes = 'Block, VFS'\ndetail = ' Full'\nKEEP_FOR = '6H'\nupload = 'S3://b/Key'";
        let flags =
            ["--probes=Block, VFS", "--detail=FULL", "--keep-for=6H", "--upload=S3://b/Key"];
        for options in [record(content, &[]).unwrap(), record("", &flags).unwrap()] {
            assert!(matches!(options.probes[..], [FamilyFlag::Block, FamilyFlag::Vfs]));
            assert!(matches!(options.detail, DetailFlag::Full));
            assert_eq!(options.keep_for.unwrap().as_secs(), 6 * 3600);
            assert_eq!(options.upload.as_deref(), Some("s3://b/Key"));
        }
        for arguments in [["iorec", "status", "--format=JSON"], ["iorec", "completions", "Bash"]] {
            assert!(try_parse(arguments.map(OsString::from).into()).is_ok(), "{arguments:?}");
        }
    }

    #[test]
    fn lite_has_its_own_default_probes_however_it_is_spelled() {
        for content in ["detail = 'lite'", "detail = 'Lite '"] {
            assert!(matches!(record(content, &[]).unwrap().probes[..], [FamilyFlag::Block]));
            let probes = record(content, &["--probes=vfs"]).unwrap().probes;
            assert!(matches!(probes[..], [FamilyFlag::Vfs]));
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (content, message) in [
            ("kepe = '1M'", "unknown key \"kepe\""),
            ("[record]\nkeep = '1M'", "unknown key \"record\""),
            ("keep = 'lots'", "keep: invalid value 'lots'"),
            ("keep = ['1M', '2M']", "keep: "),
            ("probes = 'block, disk'", "[possible values: block, writeback, vfs, waits]"),
            ("keep-for = '1M'", "minutes or months"),
            ("device = []", "device: the list is empty"),
            ("allow-feedback = 'yes'", "allow-feedback: expected true or false"),
            ("\nkeep = 1M", "line 2"),
        ] {
            let error = record(content, &[]).err().unwrap();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn the_packaged_file_s_examples_are_valid() {
        let packaged = include_str!("../../../packaging/iorec.toml");
        let lines = packaged.lines().map(|line| {
            line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line)
        });
        assert!(record(&lines.collect::<Vec<_>>().join("\n"), &[]).unwrap().upload.is_some());
    }
}
