//! These run on the 2 MiB stacks that a server's threads have.

use serde_json::{Value, json};

use crate::engine::Engine;
use crate::environment::Environment;
use crate::error::{Error, SqlLimit};
use crate::model::recording::Source;

fn engine() -> Engine {
    let source = Source::whole(concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed"));
    Engine::open(&source, &Environment::for_tests()).unwrap()
}

fn chain(count: usize, separator: &str, link: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(link)).join(separator)
}

/// Each uses the one before it, as `%` in `query`. The last is `t{count}`.
fn with_names(count: usize, query: &str) -> String {
    let link = |at| format!("t{} AS ({})", at + 1, query.replace('%', &format!("t{at}")));
    format!("WITH t0 AS (SELECT 0 AS n), {}", chain(count, ", ", link))
}

async fn value_of(engine: &Engine, sql: &str) -> Value {
    engine.answer(sql).await.unwrap().rows().unwrap()[0]["n"].clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn long_chains_are_answered() {
    let terms = chain(600, " OR ", |at| format!("value % 1000 = {at}"));
    let joins = chain(300, " ", |at| format!("JOIN (SELECT 1 AS n) t{at} ON t{at}.n = t.n"));
    let unions = chain(600, " UNION ALL ", |at| format!("SELECT {at} AS n"));
    let cases = chain(1000, " ", |at| format!("WHEN value = {at} THEN {}", 2 * at));
    let list = chain(25_000, ",", |at| at.to_string());
    let some = chain(3000, ",", |at| at.to_string());
    let queries = [
        (format!("SELECT count(*) AS n FROM range(2000) WHERE {terms}"), 1200),
        (format!("SELECT count(*) AS n FROM (SELECT 1 AS n) t {joins}"), 1),
        (format!("SELECT sum(n) AS n FROM ({unions})"), 599 * 300),
        (format!("SELECT max(CASE {cases} END) AS n FROM range(500)"), 998),
        (format!("SELECT {} AS n", chain(600, "+", |_| "1".into())), 600),
        (format!("SELECT 7{} AS n", "::INT::BIGINT".repeat(1000)), 7),
        (format!("{} SELECT n FROM t200", with_names(200, "SELECT n + 1 AS n FROM %")), 200),
        (format!("SELECT count(*) AS n FROM range(9000) WHERE value IN ({some})"), 3000),
        (format!("SELECT cardinality([{list}]) AS n"), 25_000),
    ];
    let engine = engine();
    for (sql, expected) in queries {
        assert_eq!(value_of(&engine, &sql).await, expected, "{sql:.60}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_query_can_use_a_view_as_deep_as_the_limit() {
    let engine = engine();
    let view = format!("CREATE VIEW deep AS SELECT 1{} AS n", " IS NULL".repeat(9_999));
    engine.answer(&view).await.unwrap();
    assert_eq!(value_of(&engine, "SELECT n FROM deep").await, json!(false));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_over_a_limit_is_refused_and_the_engine_goes_on() {
    use SqlLimit::*;
    let doubling = "SELECT * FROM % UNION ALL SELECT * FROM %";
    let view = format!("CREATE VIEW v AS SELECT 1 IN ({});", chain(2000, ",", |_| "1".into()));
    let queries = [
        (" ".repeat(9 << 20), Text(8 << 20)),
        (format!("SELECT 1{}", ",1".repeat(500_000)), Tokens(1_000_000)),
        (format!("SELECT 1{}", "+1".repeat(100_000)), Depth(10_000)),
        (format!("EXPLAIN SELECT 1 WHERE true{}", " OR true".repeat(10_000)), Depth(10_000)),
        (format!("COPY (SELECT 1{}) TO 'unused.csv'", "::INT".repeat(10_000)), Depth(10_000)),
        (format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(10_001)), Depth(10_000)),
        (format!("SELECT NULL::INT{}", "[]".repeat(100_000)), Depth(10_000)),
        (format!("{}SELECT 1", "EXPLAIN ".repeat(100_000)), Depth(10_000)),
        (format!("SELECT 1 FROM io{}", ", io".repeat(1000)), Joins(1000)),
        (format!("{} SELECT * FROM t40", with_names(40, doubling)), Terms(2_000_000)),
        (format!("{view} SELECT 1{}", " UNION SELECT * FROM v".repeat(2000)), Terms(2_000_000)),
        (
            format!("SELECT 1 FROM io GROUP BY CUBE({})", chain(30, ",", |at| format!("pid+{at}"))),
            Terms(2_000_000),
        ),
        (format!("{} SELECT 1", with_names(5000, "SELECT * FROM %")), DefinedTerms(15_000_000)),
        (format!("SELECT NULL::INT{}", "[]".repeat(100)), TypeDepth(64)),
    ];
    let engine = engine();
    for (sql, limit) in queries {
        let refusal = engine.answer(&sql).await.err();
        assert!(
            matches!(refusal, Some(Error::TooLarge(found)) if found == limit),
            "{sql:.60}: {refusal:?}"
        );
    }
    assert_eq!(value_of(&engine, "SELECT 1 AS n").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_function_makes_more_than_the_memory_limit() {
    let source = Source::whole(concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed"));
    let environment = Environment { memory_bytes: 1 << 20, ..Environment::for_tests() };
    let engine = Engine::open(&source, &environment).unwrap();
    let calls = [
        "repeat('ab', %)",
        "lpad('a', %)",
        "rpad('a', %, 'b')",
        "array_repeat(value, %)",
        "list_resize([value], %)",
        "array_resize(['a'], %, 'b')",
        "range(%)",
        "generate_series(%, 0, -1)",
        "range(DATE '2000-01-01', DATE '2000-01-01' + %, INTERVAL '1 day')",
        "range(to_timestamp(0), to_timestamp(%), INTERVAL '1 second')",
        "replace(repeat('a', % / 1000), 'a', repeat('b', 1000))",
        "regexp_replace(repeat('a', % / 1000), 'a', repeat('b', 1000), 'g')",
        "array_join(range(% / 1000), repeat('b', 1000))",
    ];
    // Each row's result fits, and a hundred do not.
    for (call, (rows, fits)) in
        calls.iter().flat_map(|call| [(call, (1, true)), (call, (100, false))])
    {
        let sql = format!("SELECT {} FROM range({rows})", call.replace('%', "(value + 20000)"));
        match engine.answer(&sql).await {
            Ok(_) => assert!(fits, "{sql}"),
            Err(error) => {
                assert!(!fits && error.to_string().contains("would make"), "{sql}: {error}")
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_is_an_error() {
    let engine = engine();
    // Arrow panics when a column's text passes 2 GiB.
    let wide = "SELECT repeat('x', 1000000) AS wide, value FROM range(8000)";
    for sql in [wide.into(), format!("{wide} ORDER BY -value"), format!("CREATE TABLE t AS {wide}")]
    {
        let error = engine.answer(&sql).await.unwrap_err().to_string();
        assert!(error.starts_with("the SQL engine could not run this query"), "{sql}: {error}");
    }
    assert_eq!(value_of(&engine, "SELECT 1 AS n").await, 1);
}
