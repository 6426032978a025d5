//! The style sheet, script and logo, which are part of the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};

use super::problem::Problem;

const STYLES: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/parts.css"),
    include_str!("../../assets/review.css"),
);
const SCRIPT: &str = include_str!("../../assets/app.js");
const LOGO: &str = include_str!("../../assets/logo.svg");

/// Part of each asset's address, so that a browser may keep it for good.
pub(super) fn version() -> u64 {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        (STYLES, SCRIPT, LOGO).hash(&mut hasher);
        hasher.finish()
    });
    *VERSION
}

pub(super) async fn serve(Path(name): Path<String>) -> Result<Response, Problem> {
    let (content_type, body) = match name.as_str() {
        "app.css" => ("text/css; charset=utf-8", STYLES),
        "app.js" => ("text/javascript; charset=utf-8", SCRIPT),
        "logo.svg" => ("image/svg+xml", LOGO),
        _ => return Err(Problem::not_found()),
    };
    Ok(([(CONTENT_TYPE, content_type), (CACHE_CONTROL, "public, max-age=31536000, immutable")], body).into_response())
}
