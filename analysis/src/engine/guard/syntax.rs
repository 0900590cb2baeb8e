//! Holds a syntax tree to the limits.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::ptr;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, ObjectName, Visit, Visitor};

use super::limits::{DEFINED_TERMS, DEPTH, JOINED_TABLES, TERMS, TERMS_PER_STEP, within};
use crate::error::SqlLimit;

/// The terms of each view, written out.
pub type ViewSizes = HashMap<String, usize>;

/// Gives the name and size of the view that the statement makes, if it makes one.
pub fn check(
    statement: &Statement,
    views: &ViewSizes,
) -> Result<Option<(String, usize)>, SqlLimit> {
    let mut tree = Tree { named: views.clone(), ..Tree::default() };
    let mut view = None;
    let checked = match statement {
        Statement::Statement(statement) => {
            if let ast::Statement::CreateView(create) = &**statement {
                view = Some(key(&create.name));
                let others = views.iter().filter(|(name, _)| Some(*name) != view.as_ref());
                tree.defined = others.map(|(_, terms)| terms).sum();
            }
            statement.visit(&mut tree)
        }
        Statement::Explain(explain) => return check(&explain.statement, views).map(|_| None),
        Statement::CopyTo(copy) => match &copy.source {
            CopyToSource::Query(query) => query.visit(&mut tree),
            CopyToSource::Relation(_) => return Ok(None),
        },
        Statement::CreateExternalTable(table) => match table.columns.visit(&mut tree) {
            ControlFlow::Continue(()) => table.order_exprs.visit(&mut tree),
            refused => refused,
        },
        Statement::CreateExternalCatalog(_) | Statement::Reset(_) => return Ok(None),
    };
    checked.break_value().map_or(Ok(view.map(|name| (name, tree.terms))), Err)
}

/// Schemas, scopes and letter case are ignored, which can only overstate a size.
fn key(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(|word| word.value.to_lowercase()).unwrap_or_default()
}

#[derive(Default)]
struct Tree {
    depth: usize,
    /// Of the query so far, or of the WITH name that is being defined.
    terms: usize,
    /// The same for each one around that.
    outer_terms: Vec<usize>,
    /// Of the finished definitions together.
    defined: usize,
    named: ViewSizes,
    /// The visitor shows a WITH name's query without its name.
    definitions: HashMap<*const ast::Query, String>,
}

type Flow = ControlFlow<SqlLimit>;

fn flow(checked: Result<(), SqlLimit>) -> Flow {
    checked.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl Tree {
    fn add(&mut self, terms: usize) -> Flow {
        self.terms += terms;
        flow(within(self.terms, TERMS, SqlLimit::Terms))?;
        flow(within(self.defined + self.terms, DEFINED_TERMS, SqlLimit::DefinedTerms))
    }

    fn enter(&mut self) -> Flow {
        self.depth += 1;
        flow(within(self.depth, DEPTH, SqlLimit::Depth))?;
        self.add(1)
    }

    fn leave(&mut self) -> Flow {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

impl Visitor for Tree {
    type Break = SqlLimit;

    fn pre_visit_query(&mut self, query: &ast::Query) -> Flow {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.definitions.insert(&raw const *cte.query, cte.alias.name.value.to_lowercase());
        }
        if self.definitions.contains_key(&ptr::from_ref(query)) {
            self.outer_terms.push(std::mem::take(&mut self.terms));
        }
        self.add(TERMS_PER_STEP)
    }

    fn post_visit_query(&mut self, query: &ast::Query) -> Flow {
        if let Some(name) = self.definitions.remove(&ptr::from_ref(query)) {
            let terms = std::mem::replace(&mut self.terms, self.outer_terms.pop().unwrap_or(0));
            self.defined += terms;
            let known = self.named.entry(name).or_default();
            *known = terms.max(*known);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> Flow {
        let tables = select.from.iter().map(|table| 1 + table.joins.len()).sum();
        flow(within(tables, JOINED_TABLES, SqlLimit::Joins))
    }

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> Flow {
        match table {
            ast::TableFactor::Table { name, .. } => {
                self.add(self.named.get(&key(name)).copied().unwrap_or(0))?;
            }
            ast::TableFactor::NestedJoin { table_with_joins, .. } => {
                flow(within(1 + table_with_joins.joins.len(), JOINED_TABLES, SqlLimit::Joins))?;
            }
            _ => {}
        }
        self.enter()
    }

    fn post_visit_table_factor(&mut self, _: &ast::TableFactor) -> Flow {
        self.leave()
    }

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> Flow {
        self.enter()
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> Flow {
        self.leave()
    }
}
