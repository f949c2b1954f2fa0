//! The console's scripts, styles and icon, which are part of the binary.

use std::sync::LazyLock;

use axum::{
    extract::{Path, RawQuery},
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};

use crate::model::TokenDigest;

const ASSETS: [(&str, &str, &str); 4] = [
    ("console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("log.js", "text/javascript; charset=utf-8", include_str!("assets/log.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Pages give this as each asset's query, so a browser can keep the asset for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let all = ASSETS.map(|(_, _, content)| content).concat();
    hex::encode(&TokenDigest::of(&all).bytes()[..6])
});

pub async fn serve(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let Some((_, content_type, content)) = ASSETS.into_iter().find(|(known, ..)| *known == name)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // During an upgrade, a page may have come from a replica with other assets.
    let is_wanted = version.as_ref() == Some(&*VERSION);
    let caching = if is_wanted { "max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, caching)], content)
        .into_response()
}
