//! One piece of evidence, before it is run.

use crate::sql::fill;

pub struct EvidenceQuery {
    pub caption: &'static str,
    /// SQL with the placeholders that every finding has, and any of its own.
    pub template: &'static str,
    /// What stands in for it in the thinned past, with the same columns or fewer.
    thinned: Option<&'static str>,
    own_values: Vec<(&'static str, String)>,
    aliases: Vec<(&'static str, &'static str)>,
}

impl EvidenceQuery {
    pub fn new(caption: &'static str, template: &'static str) -> Self {
        let thinned = template.contains("{thinned}").then_some(template);
        Self { caption, template, thinned, own_values: Vec::new(), aliases: Vec::new() }
    }

    pub fn or_thinned(self, template: &'static str) -> Self {
        Self { thinned: Some(template), ..self }
    }

    /// Gives a placeholder its SQL.
    pub fn with(mut self, placeholder: &'static str, sql: impl ToString) -> Self {
        self.own_values.push((placeholder, sql.to_string()));
        self
    }

    /// Gives a placeholder the SQL of one that every finding has.
    pub fn alias(mut self, placeholder: &'static str, shared: &'static str) -> Self {
        self.aliases.insert(0, (placeholder, shared));
        self
    }

    /// `None` if the thinned past has nothing like it.
    pub fn sql(
        &self,
        shared_values: &[(&'static str, String)],
        is_thinned: bool,
    ) -> Option<String> {
        let template = if is_thinned { self.thinned? } else { self.template };
        let values = self.own_values.iter().chain(shared_values);
        let mut values: Vec<_> = values.map(|(name, value)| (*name, value.as_str())).collect();
        for (alias, shared) in &self.aliases {
            let found = values.iter().find(|(name, _)| name == shared);
            values.extend(found.map(|&(_, value)| (*alias, value)));
        }
        Some(fill(template, &values).trim_end().to_owned())
    }
}
