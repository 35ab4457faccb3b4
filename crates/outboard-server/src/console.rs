//! The console: its embedded files, and the one route that only it uses.

mod markdown;

use axum::Router;
use axum::http::{HeaderName, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};

use crate::extract::Prefix;

/// Trusted Types with no policy make the browser refuse every assignment of HTML. Produced images are `data:` URLs,
/// which have no origin, so an SVG that is opened in a tab cannot reach the token.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// For the frame that holds Google's Search Suggestions. They bring their own styles, so the frame has no origin, runs
/// none of their scripts and loads nothing for them. Their links open in a new tab.
const FRAME_POLICY: &str = "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; default-src 'none'; \
    script-src 'self'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";
const FRAME_PATH: &str = "/console/suggestions.html";

struct Asset {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! assets {
    ($($media_type:literal: $($name:literal)+;)+) => {
        &[
            $($(Asset {
                path: concat!("/console/", $name),
                media_type: concat!($media_type, "; charset=utf-8"),
                text: include_str!(concat!("../console/", $name)),
            },)+)+
        ]
    };
}

const ASSETS: &[Asset] = assets! {
    "text/html": "suggestions.html";
    "image/svg+xml": "icon.svg";
    "text/css": "css/base.css" "css/calls.css" "css/insights.css" "css/pages.css" "css/reports.css" "css/shell.css"
        "css/transcript.css";
    "text/javascript": "js/agents.js" "js/api.js" "js/approval.js" "js/attempt.js" "js/call.js" "js/composer.js"
        "js/cost.js" "js/dom.js" "js/drafts.js" "js/files.js" "js/filters.js" "js/format.js" "js/guard.js" "js/home.js"
        "js/http.js" "js/icons.js" "js/insights.js" "js/key-form.js" "js/keys.js" "js/main.js" "js/model-picker.js"
        "js/outbox.js" "js/payload.js" "js/prose.js" "js/session.js" "js/session-header.js" "js/session-list.js"
        "js/sidebar.js" "js/sign-in.js" "js/sources.js" "js/spending.js" "js/stream.js" "js/suggestions.js"
        "js/suggestions-frame.js" "js/timeline.js" "js/turn.js" "js/turn-actions.js" "js/turn-footer.js" "js/widgets.js";
};

/// The route that needs a token.
pub(crate) fn guarded<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/console/markdown", post(markdown::outline_all))
}

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let router = Router::new().route("/", get(page));
    ASSETS.iter().fold(router, |router, asset| {
        let headers = headers(asset.media_type, if asset.path == FRAME_PATH { FRAME_POLICY } else { POLICY });
        router.route(asset.path, get(async move || (headers, asset.text)))
    })
}

/// The page's links are relative, which suits a proxy's prefix. A mounted router also serves the page at `/prefix`
/// with no final slash, from where a relative link would lead outside, so there the links get the prefix.
async fn page(Prefix(prefix): Prefix) -> impl IntoResponse {
    let folder = if prefix.is_empty() { "\"console/".to_owned() } else { format!("\"{prefix}/console/") };
    (headers("text/html; charset=utf-8", POLICY), include_str!("../console/index.html").replace("\"console/", &folder))
}

fn headers(media_type: &'static str, policy: &'static str) -> [(HeaderName, &'static str); 3] {
    [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::REFERRER_POLICY, "no-referrer"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_script_and_style_sheet_is_embedded() {
        for folder in ["css", "js"] {
            for file in std::fs::read_dir(format!("{}/console/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
                let path = format!("/console/{folder}/{}", file.unwrap().file_name().display());
                assert!(path.ends_with(".d.ts") || ASSETS.iter().any(|asset| asset.path == path), "{path}");
            }
        }
    }
}
