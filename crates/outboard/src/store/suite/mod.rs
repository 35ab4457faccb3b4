//! Tests a [`Backend`](super::Backend) against the rules that Outboard's own back ends are tested against.

mod ledger;
mod logs;
pub(super) mod samples;
mod sessions;
mod writers;

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::Store;
use crate::error::{Error, ErrorKind, Result};

/// A name, and a test that panics if the rule is broken.
type Rule = (&'static str, fn(Store, Store) -> LocalBoxFuture<'static, ()>);

macro_rules! rules {
    ($($module:ident::$name:ident,)+) => {
        &[$((stringify!($name), |store, other| $module::$name(store, other).boxed_local())),+]
    };
}

const RULES: &[Rule] = rules![
    sessions::creating_twice_changes_nothing,
    sessions::ids_are_only_text,
    sessions::lists_are_filtered,
    sessions::lists_are_filtered_by_tenant_status_and_time,
    sessions::a_search_finds_words_in_titles_and_messages,
    sessions::pages_cover_the_list_newest_first,
    sessions::an_append_moves_a_session_to_the_top,
    sessions::a_title_and_metadata_last_through_appends,
    sessions::an_update_creates_no_session,
    logs::a_log_reads_back_in_order,
    logs::key_order_nul_surrogates_and_long_numbers_survive,
    logs::a_gap_or_a_repeat_stores_nothing,
    logs::a_deleted_session_starts_afresh,
    logs::a_large_batch_is_stored_whole,
    logs::a_summary_stays_until_the_next,
    writers::a_session_has_one_writer,
    writers::a_lease_creates_a_session_or_gives_it_as_it_is,
    writers::a_session_is_busy_while_it_has_a_writer,
    writers::many_sessions_append_at_once,
    writers::of_writers_that_race_one_wins,
    ledger::the_ledger_outlives_its_sessions,
    ledger::an_entry_is_stored_with_its_events_or_not_at_all,
    ledger::an_entry_says_whose_it_is,
    ledger::the_ledger_is_read_by_time_and_in_pages,
];

/// Checks every rule, and fails with a list of those that the back end breaks. Call it from a test.
///
/// For each rule, `open` must give two stores that share one empty back end, as two processes would. If your back end
/// serves only one process, give a store and its clone. `open` gets the rule's name, which is unique and also fits as
/// the name of a folder or a schema.
///
/// ```
/// use outboard::store::{Store, suite};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> outboard::Result<()> {
/// suite::check(async |_rule| {
///     let store = Store::memory(); // Or `Store::new(your_backend)`.
///     Ok((store.clone(), store))
/// })
/// .await
/// # }
/// ```
///
/// It cannot kill a process or fail a disk. Test for yourself that a lease ends with its process, and that a write
/// which breaks off leaves nothing behind.
pub async fn check(mut open: impl AsyncFnMut(&'static str) -> Result<(Store, Store)>) -> Result<()> {
    let mut broken = Vec::new();
    for &(name, test) in RULES {
        let (store, other) = open(name).await?;
        if let Err(panic) = AssertUnwindSafe(test(store, other)).catch_unwind().await {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            broken.push(format!("\n- {name}: {}", text.unwrap_or("it panicked")));
        }
    }
    if broken.is_empty() {
        return Ok(());
    }
    let message = format!("the back end breaks {} of {} rules:{}", broken.len(), RULES.len(), broken.concat());
    Err(Error::new(ErrorKind::Store, message))
}
