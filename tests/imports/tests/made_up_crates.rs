//! Runs the check on small synthetic crates.

use std::fs;
use std::process::{Command, Output};

/// Runs the check on a checkout with one crate, in `folder`, whose `src` holds `files`.
fn run(folder: &str, files: &[(&str, &str)]) -> Output {
    let checkout = tempfile::tempdir().unwrap();
    let folder = checkout.path().join(folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("Cargo.toml"), "").unwrap();
    for (name, text) in files {
        let path = folder.join("src").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Command::new(env!("CARGO_BIN_EXE_check-imports")).arg(checkout.path()).output().unwrap()
}

fn faults(folder: &str, files: &[(&str, &str)]) -> String {
    let output = run(folder, files);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(output.status.code(), Some(i32::from(!output.stdout.is_empty())));
    String::from_utf8(output.stdout).unwrap()
}

/// The faults of a crate in which `a` uses `b`, and `b` holds `code`.
fn faults_with_b(code: &str) -> String {
    let root = "#[macro_use] mod a; mod b; pub use a::A as Renamed;";
    let a = "use crate::b::B; pub struct A; pub enum E { V } macro_rules! shout { () => {} }
             generate! { pub struct Generated; }";
    faults("x", &[("lib.rs", root), ("a.rs", a), ("b.rs", &format!("pub struct B; {code}"))])
}

#[test]
fn a_circle_is_shown_by_its_members_and_its_shortest_way_round() {
    let files = [
        ("lib.rs", "mod a; mod b; mod c; mod outside;"),
        ("a.rs", "use crate::b::B; pub struct A;"),
        ("b.rs", "pub struct B;\nuse crate::c::C;"),
        ("c.rs", "use crate::{\n    a::A,\n    b::B,\n};\npub struct C;"),
        ("outside.rs", "use crate::a::A;"),
    ];
    let expected = "\
3 files form a circle:
    x/src/a.rs
    x/src/b.rs
    x/src/c.rs
  The shortest way round:
    x/src/b.rs:2 uses crate::c::C from x/src/c.rs
    x/src/c.rs:3 uses crate::b::B from x/src/b.rs

";
    assert_eq!(faults("x", &files), expected);
}

#[test]
fn every_way_to_name_an_item_is_an_import() {
    for code in [
        "use super::a::A;",
        "use crate::Renamed;",
        "use crate::a::Generated;",
        "use crate::a::E::*;",
        "use crate::a::*; fn f(_: A) {}",
        "use crate::a::{self as other}; fn f(_: other::A) {}",
        "pub use crate::a::A; fn f(_: A) {}",
        "fn f() { use crate::a::A; }",
        "fn f(_: Vec<crate::a::A>) {}",
        "fn f() { let self::super::a::E::V = g(); }",
        "fn f() { assert!(g([0..crate::a::A::END])); }",
        "fn f() { shout!(); }",
        "fn f() { assert!(shout!()); }",
        "program! { fn f() { use crate::{a::{A}}; } }",
        "macro_rules! m { () => { $crate::a::A } }",
        "#[arg(default = crate::a::A)] struct S;",
        "mod inline { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
        "#[cfg(any(test, unix))] use crate::a::A;",
    ] {
        assert!(faults_with_b(code).starts_with("2 files form a circle"), "{code}");
    }
}

#[test]
fn tests_reexports_and_mere_words_are_not_imports() {
    for code in [
        "#[cfg(test)] use crate::a::A;",
        "#[cfg(all(unix, test))] mod tests { use crate::a::A; }",
        "#[cfg(test)] mod in_a_file_that_is_not_read;",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) { println!() } }",
        "pub use crate::a::A;",
        "pub(crate) use crate::a::*;",
        "pub use crate::a::A; fn f() { assert!(b.A, S { A: 1 }); }",
        "/// See [`crate::a::A`].\nconst TEXT: &str = \"crate::a::A\";",
        "use memchr::memchr; fn f(a: u8) { memchr(a) }",
    ] {
        assert_eq!(faults_with_b(code), "", "{code}");
    }
}

#[test]
fn a_folder_may_list_its_files_but_not_both_use_them_and_serve_them() {
    let with_list = |list| {
        let files = [
            ("lib.rs", "mod folder;"),
            ("folder/mod.rs", list),
            ("folder/high.rs", "use super::Low; pub fn high() {}"),
            ("folder/low.rs", "pub struct Low;"),
        ];
        faults("x", &files)
    };
    assert_eq!(with_list("mod high; mod low; pub use {high::high, low::Low};"), "");
    assert_eq!(with_list("mod high; mod low; pub use low::Low; fn f() { high::high() }"), "");
    let found = with_list("mod high; pub struct Low; fn f() { high::high() }");
    assert!(found.contains("x/src/folder/mod.rs:1 uses high::high from x/src/folder/high.rs"));
}

#[test]
fn two_folders_may_not_use_each_other_though_their_files_form_no_circle() {
    let files = [
        ("main.rs", "mod outer;"),
        ("outer.rs", "mod a; mod b;"),
        ("outer/a/mod.rs", "pub mod high; pub mod low;"),
        ("outer/a/high.rs", "use crate::outer::b::B;"),
        ("outer/a/low.rs", "pub struct Low;"),
        ("outer/b/mod.rs", "use super::a::low::Low; pub struct B;"),
    ];
    let expected = "\
2 sibling modules form a circle:
    x/src/outer/a
    x/src/outer/b
  The shortest way round:
    x/src/outer/a/high.rs:1 uses crate::outer::b::B from x/src/outer/b/mod.rs
    x/src/outer/b/mod.rs:1 uses super::a::low::Low from x/src/outer/a/low.rs

";
    assert_eq!(faults("x", &files), expected);
}

#[test]
fn only_commands_use_the_terminal_and_the_process() {
    for (code, effect) in [
        ("fn f() { eprintln!(); }", "print"),
        ("fn f() { assert!(dbg!(true)); }", "print"),
        ("use std::io; fn f() { writeln!(io::stderr()); }", "use a standard stream"),
        ("use std::process::exit as leave;", "exit"),
        ("#[derive(clap::Args)] struct Options;", "read the command line"),
        ("use std::env; fn f() { env::var_os(NAME); }", "read the environment"),
        ("use jiff::tz::TimeZone; fn f() { TimeZone::system(); }", "read the system's time zone"),
    ] {
        let root = ("lib.rs", "mod commands; mod store;");
        assert_eq!(faults("recorder", &[root, ("commands/mod.rs", code), ("store.rs", "")]), "");
        assert_eq!(faults("query", &[("lib.rs", code)]), "");
        let found = faults("recorder", &[root, ("commands/mod.rs", ""), ("store.rs", code)]);
        assert!(found.starts_with("recorder/src/store.rs:1 uses "), "{code}: {found}");
        assert!(found.ends_with(&format!("only a command may {effect}\n")), "{code}: {found}");
        assert_ne!(faults("segment", &[("lib.rs", code)]), "");
    }
}

#[test]
fn source_that_cannot_be_read_does_not_pass() {
    for (files, message) in [
        (&[][..], "there is no crate in"),
        (&[("lib.rs", "mod missing;")], "cannot read x/src/missing.rs"),
        (&[("lib.rs", "\nstruct 1;")], "x/src/lib.rs:2: "),
    ] {
        let output = run("x", files);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{message}");
    }
}
