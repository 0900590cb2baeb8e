//! Which request gets which answer, and what all answers have in common.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{self, CONTENT_TYPE, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use iorec_analysis::engine::statements;

use crate::access::Access;
use crate::failure::Failure;
use crate::live::Live;
use crate::{pictures, sql};

/// The page loads nothing from elsewhere, and no other page frames it or learns its address.
const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub fn all(live: Arc<Live>, access: Access) -> Router {
    let root = format!("/{}/", access.token());
    let to_root = Redirect::temporary(&root);
    let routes = [
        ("", asset("text/html; charset=utf-8", iorec_web::VIEWER_PAGE)),
        ("viewer.js", asset("text/javascript; charset=utf-8", iorec_web::VIEWER_SCRIPT)),
        ("viewer.css", asset("text/css; charset=utf-8", iorec_web::VIEWER_STYLE)),
        ("api/recording", get(pictures::recording)),
        ("api/findings", get(pictures::findings)),
        ("api/progress", get(pictures::progress)),
        ("api/io", get(pictures::io)),
        ("api/patch", get(pictures::patch)),
        ("api/above", get(pictures::above)),
        ("api/flame", get(pictures::flame)),
        ("api/blame", get(pictures::blame)),
        ("api/explain", get(pictures::explain)),
        ("api/tables", get(sql::documentation)),
        ("api/sql", post(sql::first_rows)),
        ("api/download", post(sql::download)),
    ];
    let add = |all: Router<_>, (path, route)| all.route(&format!("{root}{path}"), route);
    routes
        .into_iter()
        .fold(Router::new(), add)
        .route(root.trim_end_matches('/'), get(async move || to_root))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "the viewer has no such page"))
        // With room for the engine to say what its limit is.
        .layer(DefaultBodyLimit::max(2 * statements::MAX_BYTES))
        .layer(from_fn_with_state(Arc::new(access), guard))
        .with_state(live)
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<Live>> {
    get(async move || ([(CONTENT_TYPE, content_type)], text))
}

async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.check(request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
