//! Finds a session by its id or by the start of it, and makes and checks the ids of new ones.

use outboard::{SessionInfo, SessionQuery, Store};

use crate::exit::{Failure, Outcome};

/// With fewer characters, a short name of the user's own would be taken for the start of a made-up id.
const MIN_PREFIX: usize = 4;
const MADE_UP_LENGTH: usize = 12;
const PAGE: usize = 1_000;
const MAX_LISTED: usize = 5;

/// The session with this id or the only one that starts so, or with no id, the latest. It is bad usage if there is none.
pub(crate) async fn find_session(store: &Store, id: Option<&str>) -> Outcome<SessionInfo> {
    let Some(id) = id else {
        let latest = store.sessions(SessionQuery::new().limit(1)).await?.pop();
        return latest.ok_or_else(|| Failure::usage("there are no sessions yet: `outboard run` starts one"));
    };
    let found = match store.info(id).await? {
        None if !id.is_empty() => only_one_starting(store, id, |_| true).await?,
        found => found,
    };
    found.ok_or_else(|| no_session(id))
}

/// The session with this id, or the only one whose made-up id starts so.
///
/// This is for commands that create or delete. There `ticket-4` must never stand for `ticket-42`.
pub(crate) async fn find_meant_session(store: &Store, id: &str) -> Outcome<Option<SessionInfo>> {
    match store.info(id).await? {
        None if id.len() >= MIN_PREFIX && id.bytes().all(is_id_byte) => only_one_starting(store, id, is_made_up).await,
        found => Ok(found),
    }
}

/// A recent session whose id starts with `id`, and that the user may have meant.
pub(crate) async fn similar_session(store: &Store, id: &str) -> Outcome<Option<String>> {
    let recent = store.sessions(SessionQuery::new().limit(100)).await?;
    Ok(recent.into_iter().map(|session| session.id).find(|other| other.starts_with(id)))
}

pub(crate) fn no_session(id: &str) -> Failure {
    Failure::usage(format!("there is no session {id:?}: `outboard sessions` lists them"))
}

/// Fails for an id with spaces, which is most likely text for another flag.
pub(crate) fn check_new_id(id: &str) -> Outcome<()> {
    if !id.contains(char::is_whitespace) {
        return Ok(());
    }
    let advice = "-s names the session, and the --system of `run` and `chat` gives the model instructions";
    Err(Failure::usage(format!("a new session's id cannot have spaces, as {id:?} has: {advice}")))
}

/// Short enough to type. The tail of a version 7 UUID is its random part.
pub(crate) fn new_id() -> String {
    let random = || format!("{:0MADE_UP_LENGTH$x}", uuid::Uuid::now_v7().as_u128() & 0xffff_ffff_ffff);
    std::iter::repeat_with(random).find(|id| is_made_up(id)).expect("the ids do not run out")
}

/// Whether it looks like one of ours or a server's UUID. One of digits alone is more likely a date or a number.
fn is_made_up(id: &str) -> bool {
    let has_shape = id.len() == MADE_UP_LENGTH && !id.contains('-') || uuid::Uuid::try_parse(id).is_ok();
    has_shape && id.bytes().all(is_id_byte) && id.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn is_id_byte(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-')
}

/// Fails if several sessions that `counts` accepts start with `prefix`.
async fn only_one_starting(store: &Store, prefix: &str, counts: fn(&str) -> bool) -> Outcome<Option<SessionInfo>> {
    let (mut found, mut query) = (Vec::new(), SessionQuery::new().limit(PAGE));
    while found.len() < MAX_LISTED {
        let page = store.sessions(query.clone()).await?;
        let Some(last) = page.last() else { break };
        query = query.after(last.updated, &last.id);
        found.extend(page.into_iter().filter(|session| session.id.starts_with(prefix) && counts(&session.id)));
    }
    if found.len() < 2 {
        return Ok(found.pop());
    }
    let ids = Vec::from_iter(found.iter().take(MAX_LISTED).map(|session| session.id.as_str())).join(", ");
    Err(Failure::usage(format!("several sessions start with {prefix:?}, such as {ids}: give more of the id")))
}
