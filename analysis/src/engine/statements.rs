//! Divides SQL, as people type and save it, into statements.

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{self, DFParserBuilder};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::guard::limits;
pub use super::guard::limits::TEXT_BYTES as MAX_BYTES;
use crate::error::Error;

/// It is not parsed yet, as its syntax tree may be too deep for the caller's stack.
#[derive(Clone)]
pub struct Statement(Vec<TokenWithSpan>);

pub fn split(sql: &str) -> Result<Vec<Statement>, Error> {
    limits::check_text(sql)?;
    // With old Mac line ends, a comment would swallow all that follows it.
    let sql = if sql.contains('\n') { sql.to_owned() } else { sql.replace('\r', "\n") };
    let mut tokenizer = Tokenizer::new(&GenericDialect, sql.trim_start_matches('\u{feff}'));
    let tokens = tokenizer.tokenize_with_location();
    let tokens = tokens.map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    let mut statements = Vec::new();
    for tokens in tokens.split_inclusive(|found| found.token == Token::SemiColon) {
        let significant: Vec<_> = significant(tokens).collect();
        limits::check_tokens(&significant)?;
        if !significant.is_empty() {
            statements.push(Statement(tokens.to_vec()));
        }
    }
    Ok(statements)
}

fn significant(tokens: &[TokenWithSpan]) -> impl Iterator<Item = &Token> {
    let tokens = tokens.iter().map(|found| &found.token);
    tokens.filter(|token| !matches!(token, Token::Whitespace(_) | Token::SemiColon))
}

impl Statement {
    /// No fewer than the levels of any tree that is made of it. A level takes an operator or a
    /// keyword, or in a join a comma and a name, so a list of values counts for nothing.
    pub(super) fn levels(&self) -> usize {
        let is_listed = |token: &&Token| {
            matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma)
                || matches!(token, Token::LParen | Token::RParen | Token::Period)
        };
        significant(&self.0).filter(|token| !is_listed(token)).count()
    }

    /// Whether its plan may stay in the session, to become a part of later ones.
    pub(super) fn is_definition(&self) -> bool {
        matches!(significant(&self.0).next(), Some(Token::Word(word))
            if matches!(word.keyword, Keyword::CREATE | Keyword::PREPARE))
    }

    pub(super) fn has_word(&self, is_sought: fn(&str) -> bool) -> bool {
        significant(&self.0)
            .any(|token| matches!(token, Token::Word(word) if is_sought(&word.value)))
    }

    /// Needs a stack for its [`Self::levels`].
    pub(super) fn parse(self) -> Result<parser::Statement, Error> {
        let mut parsed = DFParserBuilder::new(self.0).build()?.parse_statements()?;
        parsed.pop_front().ok_or(Error::EmptyQuery)
    }
}

/// Whether the text ends with a semicolon that is outside strings and comments, or holds nothing.
pub fn is_complete(sql: &str) -> bool {
    Tokenizer::new(&GenericDialect, sql).tokenize().is_ok_and(|tokens| {
        let last = tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_)));
        last.is_none_or(|token| *token == Token::SemiColon)
    })
}
