//! The ids that the gateway makes.

/// It is in each id and signature of ours, so that none is ever sent to a provider as that provider's own.
pub(crate) const MARK: &str = "outboard_";

/// 80 random bits. With [`MARK`] and a prefix, they fit the 40 characters that OpenAI allows a call's id.
pub(crate) fn random() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes[..10]).expect("the operating system supplies random bytes");
    format!("{:020x}", u128::from_le_bytes(bytes))
}

/// An id such as `msg_outboard_3f…`.
pub(crate) fn marked(prefix: &str, rest: &str) -> String {
    format!("{prefix}_{MARK}{rest}")
}

/// What follows the mark, if we made `id`.
pub(crate) fn ours(id: &str) -> Option<&str> {
    id.split_once('_')?.1.strip_prefix(MARK)
}
