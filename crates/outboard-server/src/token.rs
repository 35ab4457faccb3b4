//! The bearer token that guards `/v1` and `/metrics`.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};

use crate::problem::{Problem, Result};

/// Only a digest is kept, so the time that a comparison takes says nothing about the token.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Token([u8; 32]);

impl Token {
    pub(crate) fn new(token: impl AsRef<[u8]>) -> Token {
        Token(Sha256::digest(token.as_ref().trim_ascii()).into())
    }
}

/// A new token with 128 random bits.
pub fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    format!("{:032x}", u128::from_ne_bytes(bytes))
}

pub(crate) async fn require(State(token): State<Token>, request: Request, next: Next) -> Result<Response> {
    let credentials = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes());
    let detail = match credentials.and_then(|value| value.split_at_checked("bearer ".len())) {
        Some((scheme, given)) if scheme.eq_ignore_ascii_case(b"bearer ") => {
            if Token::new(given) == token {
                return Ok(next.run(request).await);
            }
            "the token is wrong"
        }
        _ => "send the server's token in the header `Authorization: Bearer TOKEN`",
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
}
