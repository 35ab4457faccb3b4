//! The server's own token, and new random ones.

use sha2::{Digest, Sha256};

/// Only a digest is kept, so the time that a comparison takes says nothing about the token.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Token([u8; 32]);

impl Token {
    pub(crate) fn new(token: &str) -> Token {
        Token(Sha256::digest(token).into())
    }
}

/// A new token with 128 random bits.
pub fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    format!("{:032x}", u128::from_ne_bytes(bytes))
}
