//! How large a statement may be. It is checked as text, as a syntax tree and as a plan, each
//! before the next, which costs more, is made of it.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::error::SqlLimit;

pub const TEXT_BYTES: usize = 8 << 20;
const TOKENS: usize = 1_000_000;
/// `a OR b OR c` is `(a OR b) OR c`, so a chain is as deep as it is long. The memory to plan one
/// grows with its square, and is 500 MiB at half of this.
pub const DEPTH: usize = 10_000;
/// With the steps of the plan around the longest chain.
pub const PLAN_DEPTH: usize = DEPTH + 4_000;
/// Each join copies the columns of all before it.
pub const JOINED_TABLES: usize = 1_000;
/// The caller recurses over a result's types, on a stack of unknown size.
pub const TYPE_DEPTH: usize = 64;

/// Sizes are in terms, the parts of an expression. A SELECT or a step of a plan takes about as
/// much memory as this many.
pub const TERMS_PER_STEP: usize = 10;
/// Of one query, with each use of a view or a WITH name written out.
pub const TERMS: usize = 2_000_000;
/// Of all the views and WITH names together, as each holds a copy of those that it uses.
pub const DEFINED_TERMS: usize = 15_000_000;

pub fn within(found: usize, most: usize, limit: fn(usize) -> SqlLimit) -> Result<(), SqlLimit> {
    if found > most { Err(limit(most)) } else { Ok(()) }
}

pub fn check_text(sql: &str) -> Result<(), SqlLimit> {
    within(sql.len(), TEXT_BYTES, SqlLimit::Text)
}

/// Finds the chains that the syntax tree's visitor does not show.
pub fn check_tokens(tokens: &[&Token]) -> Result<(), SqlLimit> {
    use Keyword::{EXCEPT, EXPLAIN, INTERSECT, MINUS, UNION};
    within(tokens.len(), TOKENS, SqlLimit::Tokens)?;
    let is_link = |pair: &&[&Token]| match pair {
        [Token::Word(word), _] => {
            matches!(word.keyword, UNION | INTERSECT | EXCEPT | MINUS | EXPLAIN)
        }
        [Token::VerticalBarRightAngleBracket, _] | [Token::RBracket, Token::LBracket] => true,
        _ => false,
    };
    within(tokens.windows(2).filter(is_link).count(), DEPTH, SqlLimit::Depth)
}
