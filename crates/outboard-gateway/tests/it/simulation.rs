//! Seeded conversations of clients that drop what they do not know, edit their histories, hang up and change model,
//! with providers that fail. `OUTBOARD_SCHEDULES` and `OUTBOARD_SEED` set how many seeds run, and the first.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::http::Method;
use futures_util::StreamExt;
use outboard::{CostStatus, SessionLog};
use outboard_testkit::{Reply, Request};
use serde_json::{Value, json};

use crate::{
    client::{APIS, Api, Read, user},
    harness::{Got, MODELS, PAGE, World, request, with},
};

const QUICK_BATCH: u64 = 150;
const REQUESTS: usize = 10;

/// SplitMix64, so that a seed means the same whatever the versions of our dependencies. It also counts what happens.
#[derive(Clone)]
struct Chance(Arc<Mutex<(u64, BTreeMap<&'static str, u64>)>>);

impl Chance {
    fn below(&self, end: usize) -> usize {
        let state = &mut self.0.lock().unwrap().0;
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    fn draws(&self, what: &'static str, percent: usize) -> bool {
        let happens = self.below(100) < percent;
        *self.0.lock().unwrap().1.entry(what).or_default() += u64::from(happens);
        happens
    }
}

/// Each word names the attempt that wrote it and its own place, such as `w7.2`.
fn reply(chance: &Chance, attempt: usize, request: &Request) -> Reply {
    if chance.draws("HTTP errors", 5) {
        return Reply::error([429, 500, 529][chance.below(3)], "Try again.");
    }
    let words = |from: usize| (from..from + 3).map(|place| format!("w{attempt}.{place} ")).collect::<String>();
    let mut reply =
        if chance.draws("replies with reasoning", 40) { Reply::new().thinking("Hmm.") } else { Reply::new() }
            .text(words(0));
    if request.declares_search() && chance.draws("searches", 50) {
        reply = reply.search("tides", &[PAGE]).cited(words(3), PAGE.0, PAGE.1);
    }
    let names = request.function_names();
    while !names.is_empty() && chance.draws("calls", 30) {
        reply = reply.call(names[chance.below(names.len())], json!({"city": "Oslo"}));
    }
    let reply = reply.delta_size(1 + chance.below(8)).pace(Duration::from_millis([0, 1, 300][chance.below(3)]));
    match () {
        () if chance.draws("responses cut", 6) => reply.cut_at(chance.below(1_500)),
        () if request.is_streamed() && chance.draws("errors in a stream", 6) => {
            reply.error_after(chance.below(8), 529, "Overloaded")
        }
        () => reply,
    }
}

struct Client {
    api: Api,
    model: &'static str,
    tools: Value,
    drops_unknown: bool,
    /// The history, one message of either side at a time.
    history: Vec<Vec<Value>>,
}

impl Client {
    /// `None` if it hung up before any response.
    async fn send(&self, world: &World, chance: &Chance) -> Option<Got> {
        let body = with(self.api.body(self.model, &self.history.concat(), chance.below(4) > 0), self.tools.clone());
        let request = request(Method::POST, self.api.path(), "a", body);
        if !chance.draws("hang-ups", 10) {
            return Some(world.send(request).await);
        }
        let patience = Duration::from_millis(chance.below(3_000) as u64);
        let (head, body) = tokio::time::timeout(patience, world.open(request)).await.ok()?.into_parts();
        let chunks: Vec<_> = body.into_data_stream().take(1 + chance.below(4)).map(Result::unwrap).collect().await;
        Some(Got {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8(chunks.concat()).unwrap(),
        })
    }

    fn go_on(&mut self, read: &Read, number: usize, chance: &Chance) {
        let is_whole = read.error.is_null() && !read.reason.is_empty();
        if !is_whole && (read.text.trim().is_empty() || chance.below(2) == 0)
            || chance.draws("answers asked for again", 8)
        {
            return;
        }
        self.history.push(match () {
            () if !is_whole => self.api.bare(&read.text, &Read::default()),
            () if chance.draws("answers edited", 8) => self.api.bare(&format!("{} Edited.", read.text), read),
            () if self.drops_unknown => self.api.bare(&read.text, read),
            () => read.entries.clone(),
        });
        let has_calls = is_whole && !read.calls.is_empty();
        self.history.push(if has_calls {
            self.api.results(read, "Sunny")
        } else {
            vec![user(&format!("Question {number}"))]
        });
        if chance.draws("first messages edited", 5) {
            self.history[0] = vec![user(&format!("Another start {number}"))];
        }
        if self.history.len() > 2
            && self.history[2][0]["content"].is_string()
            && self.history[2][0]["role"] == "user"
            && chance.draws("first turns dropped", 8)
        {
            self.history.drain(..2);
        }
    }
}

async fn converse(chance: &Chance) {
    let (mut world, api) = (World::new(), APIS[chance.below(3)]);
    let (draws, mut attempts) = (chance.clone(), 0..);
    world.fake.respond_with(move |request| reply(&draws, attempts.next().unwrap(), request));
    let pick_model =
        || MODELS.into_iter().chain(["claude-first", "gpt-first"]).nth(chance.below(MODELS.len() + 2)).unwrap();
    let tools = api.tools(&["weather", "time"], chance.below(3) > 0);
    let drops_unknown = chance.draws("clients that drop unknown parts", 50);
    let mut client = Client { api, model: pick_model(), tools, drops_unknown, history: vec![vec![user("Question")]] };

    let mut stopped = Vec::new();
    for number in 0..REQUESTS {
        if chance.draws("changes of model", 25) {
            client.model = pick_model();
        }
        if chance.draws("changes of replica", 20) {
            let replica = world.replica();
            stopped.push(std::mem::replace(&mut world, replica));
        }
        if chance.draws("records lost", 3) {
            world.records.0.lock().unwrap().clear();
        }
        chance.draws("requests", 100);
        let Some(got) = client.send(&world, chance).await else { continue };
        assert!(
            world.fake.rejections().is_empty(),
            "{api:?} on {}: {:?}\n{}",
            client.model,
            world.fake.rejections(),
            json!(client.history)
        );
        assert!([200, 429, 500, 503, 529].contains(&got.status), "{api:?} on {}: {}", client.model, got.text);
        if got.status == 200 {
            let read = api.read(&got);
            check_words(&read);
            client.go_on(&read, number, chance);
        }
    }
    for world in stopped.iter().chain([&world]) {
        world.gateway.drain().await;
    }
    check_books(&world).await;
}

/// The text is the start of what one attempt wrote, so nothing was said twice.
fn check_words(read: &Read) {
    let said: String = read.text.split_whitespace().collect();
    let Some((attempt, _)) = said.split_once('.') else { return };
    let whole: String = (0..6).map(|place| format!("{attempt}.{place}")).collect();
    assert!(whole.starts_with(&said), "{said:?} is not one attempt's text");
    assert!(read.reason.is_empty() || !read.error.is_null() || said.ends_with(['2', '5']), "{said:?} is cut short");
}

/// The ledger has each request that a provider got, and every transcript can be read.
async fn check_books(world: &World) {
    let (ledger, requests) = (world.ledger().await, world.fake.requests());
    assert!(world.fake.rejections().is_empty(), "{:?}", world.fake.rejections());
    let has_spent =
        |entry: &&outboard::LedgerEntry| !entry.usage.is_empty() || entry.cost.status == CostStatus::Partial;
    assert!(ledger.len() >= requests.len() && ledger.iter().filter(has_spent).count() <= requests.len());
    for session in world.sessions().await {
        assert!(session.status.is_some(), "{} was left unfinished", session.id);
        SessionLog::new(&world.store, &session.id).export().await.unwrap();
    }
}

#[test]
fn no_client_breaks_a_conversation() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("OUTBOARD_SEED", 0), setting("OUTBOARD_SCHEDULES", QUICK_BATCH));
    let (mut totals, mut failed) = (BTreeMap::<&str, u64>::new(), Vec::new());
    for seed in first..first + count {
        let chance = Chance(Arc::new(Mutex::new((seed, BTreeMap::new()))));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        failed.extend(catch_unwind(AssertUnwindSafe(|| runtime.block_on(converse(&chance)))).is_err().then_some(seed));
        chance.0.lock().unwrap().1.iter().for_each(|(what, times)| *totals.entry(what).or_default() += times);
    }
    totals.iter().for_each(|(what, times)| println!("{times:>9}  {what}"));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
