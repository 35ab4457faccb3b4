//! The names that a function may have.

use crate::conversation::Fingerprint;

/// `name` as every provider accepts it.
pub(crate) fn portable(name: &str) -> String {
    let mut plain = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    if !plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        plain.insert(0, '_');
    }
    if plain.len() > 64 { format!("{}_{:08x}", &plain[..55], Fingerprint::of(name).0 as u32) } else { plain }
}
