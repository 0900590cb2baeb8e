//! Divides SQL, as people type and save it, into statements.

use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::error::Error;

pub fn parse(sql: &str) -> Result<Vec<Statement>, Error> {
    // With old Mac line ends, a comment would swallow all that follows it.
    let sql = if sql.contains('\n') { sql.to_owned() } else { sql.replace('\r', "\n") };
    Ok(DFParser::parse_sql(sql.trim_start_matches('\u{feff}'))?.into())
}

/// Whether the text ends with a semicolon that is outside strings and comments, or holds nothing.
pub fn is_complete(sql: &str) -> bool {
    Tokenizer::new(&GenericDialect, sql).tokenize().is_ok_and(|tokens| {
        let last = tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_)));
        last.is_none_or(|token| *token == Token::SemiColon)
    })
}
