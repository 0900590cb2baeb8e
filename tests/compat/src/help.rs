//! Lists a program's commands and flags from its `--help`, which every release has.

use std::path::Path;
use std::process::Command;

use crate::listing::Listing;

/// An entry of a section starts within this many columns, and its description lies further right.
const ENTRY_INDENT: usize = 6;

/// Lists the command that `words` name, such as `["iorec", "snapshot"]`, and all below it.
pub fn list_commands(program: &Path, words: &[&str]) -> Listing {
    let output = Command::new(program).args(&words[1..]).arg("--help").output().unwrap();
    if !output.status.success() {
        return Listing::default();
    }
    let (mut listing, below) = parse(&words.join(" "), &String::from_utf8(output.stdout).unwrap());
    listing.extend(below.iter().map(|name| list_commands(program, &[words, &[name]].concat())));
    listing
}

/// Also gives the names of the subcommands.
fn parse(command: &str, help: &str) -> (Listing, Vec<String>) {
    let usage = help.lines().find(|line| line.starts_with("Usage:")).expect("a usage line");
    let (mut listing, mut below, mut position) = (Listing::default(), Vec::new(), 0);
    listing.add(format!("{command}: command"));
    for (section, entry) in entries(help) {
        let head: Vec<_> = entry[0].split("  ").next().unwrap().split([' ', ',']).collect();
        let (name, mut facts) = match section {
            "Commands:" if head[0] == "help" => continue,
            "Commands:" => {
                below.push(head[0].to_owned());
                (format!("command {}", head[0]), Vec::new())
            }
            "Arguments:" => {
                position += 1;
                (format!("argument {position}"), argument_facts(head[0]))
            }
            _ => flag_facts(&head, usage),
        };
        facts.extend(description_facts(&entry));
        listing.add(format!("{command}: {name}"));
        facts.iter().for_each(|fact| listing.add(format!("{command}: {name} {fact}")));
    }
    (listing, below)
}

/// Each entry's lines, with the heading of its section.
fn entries(help: &str) -> Vec<(&str, Vec<&str>)> {
    let (mut section, mut entries) = ("", Vec::<(_, Vec<_>)>::new());
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        match line.len() - line.trim_start().len() {
            0 => section = line,
            _ if !section.ends_with(':') || section.starts_with("Example") => {}
            1..=ENTRY_INDENT => entries.push((section, vec![line.trim()])),
            _ => entries.last_mut().unwrap().1.push(line.trim()),
        }
    }
    entries
}

fn argument_facts(placeholder: &str) -> Vec<String> {
    let optional = placeholder.starts_with('[').then_some("is optional");
    let repeated = placeholder.ends_with("...").then_some("may be repeated");
    optional.into_iter().chain(repeated).map(str::to_owned).collect()
}

/// `head` holds words such as `-d`, `--device` and `<DEV>`.
fn flag_facts(head: &[&str], usage: &str) -> (String, Vec<String>) {
    let names: Vec<_> = head.iter().filter(|word| word.starts_with('-')).collect();
    let (name, short) = names.split_last().expect("a flag has a name");
    let takes_value = head.iter().any(|word| word.starts_with('<'));
    let mut facts = vec![if takes_value { "takes a value" } else { "takes no value" }.to_owned()];
    facts.extend(short.iter().map(|short| format!("has alias {short}")));
    if !usage.split(' ').any(|word| word == **name) {
        facts.push("is optional".into());
    }
    (format!("flag {name}"), facts)
}

/// Each item of a list is a fact, so that the list may grow. A default that is put in a sentence is
/// left out, as its wording is free.
fn description_facts(entry: &[&str]) -> Vec<String> {
    let text = entry.join(" ");
    let labels = [
        ("[default: ", "defaults to"),
        ("[possible values: ", "may be"),
        ("[alias: ", "has alias"),
        ("[aliases: ", "has alias"),
    ];
    let mut facts = Vec::new();
    for (label, verb) in labels {
        let Some((list, _)) = text.split_once(label).and_then(|(_, rest)| rest.split_once(']'))
        else {
            continue;
        };
        let items = list.split(',').map(str::trim).filter(|item| !item.contains(' '));
        facts.extend(items.map(|item| format!("{verb} {item}")));
    }
    let described = entry.iter().skip_while(|line| **line != "Possible values:");
    let values = described.filter_map(|line| line.strip_prefix("- ")?.split(':').next());
    facts.extend(values.map(|value| format!("may be {value}")));
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_of_help_give_the_same_facts() {
        let short = "Usage: x --out <DIR>\n\nOptions:\n  \
            -o, --out <DIR>  Where\n      \
            --by <BY>    How [default: a] [possible\n                   values: a, b]\n\n\
            Example:\n  x --out here";
        let long = "Usage: x --out <DIR>\n\nOptions:\n  \
            -o, --out <DIR>\n          Where\n\n      \
            --by <BY>\n          Possible values:\n          - a: One\n          - b\n\n          \
            [default: a]";
        for help in [short, long] {
            assert_eq!(
                Vec::from_iter(parse("x", help).0.lines()),
                [
                    "x: command",
                    "x: flag --by",
                    "x: flag --by defaults to a",
                    "x: flag --by is optional",
                    "x: flag --by may be a",
                    "x: flag --by may be b",
                    "x: flag --by takes a value",
                    "x: flag --out",
                    "x: flag --out has alias -o",
                    "x: flag --out takes a value",
                ]
            );
        }
    }
}
