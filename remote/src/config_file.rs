//! The syntax of `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;

/// By lower-case name. A setting that is indented under another is `outer.inner`.
pub type Section = BTreeMap<String, String>;

/// The section `[KIND NAME]`, or for a profile `[NAME]` too.
pub fn section(text: &str, kind: &str, name: &str) -> Option<Section> {
    let (mut found, mut is_inside, mut outer) = (None, false, None);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, outer) = (is_heading_of(heading.trim(), kind, name), None);
            if is_inside {
                found.get_or_insert_with(Section::new);
            }
        } else if is_inside
            && !line.starts_with(['#', ';'])
            && let Some((key, value)) = line.split_once(['=', ':'])
        {
            let (mut key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            match &outer {
                Some((outer_key, outer_indent)) if indent > *outer_indent => {
                    key = format!("{outer_key}.{key}");
                }
                _ => outer = value.is_empty().then(|| (key.clone(), indent)),
            }
            if !value.is_empty() {
                found.get_or_insert_default().insert(key, value.to_owned());
            }
        }
    }
    found
}

fn is_heading_of(heading: &str, kind: &str, name: &str) -> bool {
    let named = heading.split_once([' ', '\t']).filter(|(first, _)| *first == kind);
    named.is_some_and(|(_, rest)| rest.trim().trim_matches(['"', '\'']) == name)
        || (kind == "profile" && heading == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_section_counts() {
        let text = "\u{feff}[default]\r\nregion=a\r\n# region = b\r\n[profile ops] ; ours\r\n \
                    Region = c=d \r\n s3 =\r\n   region = e\r\n role_arn: arn:f\r\n\
                    [profile \"my own\"]\n[sso-session other]\nregion = g\n[default]\noutput = json";
        let settings = |name| {
            let pairs = section(text, "profile", name)?.into_iter();
            Some(Vec::from_iter(pairs.map(|(key, value)| format!("{key}={value}"))).join(" "))
        };
        assert_eq!(settings("default").unwrap(), "output=json region=a");
        assert_eq!(settings("ops").unwrap(), "region=c=d role_arn=arn:f s3.region=e");
        assert_eq!(settings("my own").unwrap(), "");
        assert_eq!(settings("other"), None);
    }
}
