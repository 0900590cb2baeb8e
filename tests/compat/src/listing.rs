//! Facts about a release, one to a line. A later release may add lines, and must keep all.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

#[derive(Debug, Default)]
pub struct Listing(BTreeSet<String>);

impl Listing {
    pub fn read(path: &Path) -> Self {
        let text =
            fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert!(!text.is_empty(), "{} is empty", path.display());
        text.lines().map(str::to_owned).collect()
    }

    pub fn write(&self, path: &Path) {
        fs::write(path, self.lines().flat_map(|line| [line, "\n"]).collect::<String>()).unwrap();
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn add(&mut self, fact: String) {
        self.0.insert(fact);
    }

    /// Adds the path of every key in `json`, and its type unless it is null.
    pub fn add_json(&mut self, subject: &str, json: &Value) {
        self.add_json_at(subject, "", json);
    }

    fn add_json_at(&mut self, subject: &str, path: &str, json: &Value) {
        let json_type = match json {
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_json_at(subject, &format!("{path}[]"), item));
                "array"
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.add(format!("{subject}: key {path}.{key}"));
                    self.add_json_at(subject, &format!("{path}.{key}"), member);
                }
                "object"
            }
        };
        let path = if path.is_empty() { "." } else { path };
        self.add(format!("{subject}: key {path} is {json_type}"));
    }

    fn missing_from<'a>(&'a self, later: &'a Self) -> Vec<&'a str> {
        self.0.difference(&later.0).map(String::as_str).collect()
    }

    /// Fails unless this listing has every line of the file at `released`.
    pub fn assert_keeps(&self, released: &Path) {
        let promised = Self::read(released);
        let broken = promised.missing_from(self);
        assert!(
            broken.is_empty(),
            "these lines of {} are gone or have changed:\n{}",
            released.display(),
            broken.join("\n")
        );
    }
}

impl FromIterator<String> for Listing {
    fn from_iter<I: IntoIterator<Item = String>>(facts: I) -> Self {
        Self(facts.into_iter().collect())
    }
}

impl Extend<Listing> for Listing {
    fn extend<I: IntoIterator<Item = Listing>>(&mut self, others: I) {
        self.0.extend(others.into_iter().flat_map(|other| other.0));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(json: Value) -> Listing {
        let mut listing = Listing::default();
        listing.add_json("status", &json);
        listing
    }

    #[test]
    fn a_key_may_be_added_but_not_removed_or_retyped() {
        let released = of(json!({ "disks": [{ "ios": 1 }], "error": null }));
        let grown = of(json!({ "disks": [{ "ios": 2, "bytes": 3 }], "error": "full" }));
        assert_eq!(released.missing_from(&grown), [""; 0]);
        assert_eq!(
            released.missing_from(&of(json!({ "disks": [{ "ios": "1" }] }))),
            ["status: key .disks[].ios is number", "status: key .error"]
        );
    }
}
