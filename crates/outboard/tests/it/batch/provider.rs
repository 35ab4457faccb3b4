//! The batch APIs of Anthropic and OpenAI.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use outboard::{
    Agent, AgentBuilder, CostStatus, Model,
    batch::{Batch, Ending, Summary},
};
use outboard_testkit::{BatchFault, Reply, Request, Wire};
use serde_json::json;
use tokio::{sync::Notify, time::sleep};

use super::{Desk, echo, usd};
use crate::harness::{KEY, PAGE, lookup, search};

const VENDORS: [Wire; 2] = [Wire::Anthropic, Wire::Responses];

impl Desk {
    fn at_provider(&self, agent: AgentBuilder) -> Batch {
        self.batch(&agent.build().unwrap()).provider_batch(true)
    }

    fn sizes(&self) -> Vec<usize> {
        self.world.fake.batches().iter().map(|batch| batch.size()).collect()
    }

    async fn run_with(&self, wire: Wire, faults: &[BatchFault]) -> Summary {
        self.world.fake.script_batches(faults.iter().copied());
        let summary = self.at_provider(self.world.agent(wire)).run().await.unwrap();
        assert_eq!(self.world.fake.batch_rejections(), []);
        summary
    }
}

fn call_then_echo(request: &Request) -> Reply {
    match request.ends_in_tool_results() {
        false => Reply::new().call("lookup", json!({})).usage(100, 20),
        true => echo(request),
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_cost_half_on_each_api() {
    for (wire, api) in [(Wire::Anthropic, "messages"), (Wire::Responses, "responses"), (Wire::Responses, "chat")] {
        let mut costs = Vec::new();
        for is_at_provider in [false, true] {
            let desk = Desk::with_rows(5);
            let agent = Agent::builder().model(desk.world.model(wire).api(api));
            let summary = desk.at_provider(agent).provider_batch(is_at_provider).run().await.unwrap();
            desk.assert_all_answered(5);
            assert_eq!((desk.sizes().len(), desk.world.fake.batch_rejections()), (is_at_provider.into(), vec![]));
            assert_eq!(summary.progress.cost.status, CostStatus::Estimated);
            costs.push(summary.progress.cost.usd.unwrap());
        }
        assert_eq!(costs[0], costs[1] + costs[1], "{api}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_turn_goes_on_in_the_next_batch_and_a_search_keeps_its_fee() {
    let desk = Desk::with_rows(3);
    desk.world.fake.respond_with(|request| {
        match (request.last_user_text().unwrap(), request.body()["messages"].as_array().unwrap().len()) {
            ("1", 1) => Reply::new().thinking("Look.").search("one", &[PAGE]).pause().usage(100, 20),
            ("1", _) => Reply::new().cited("Re: 1", PAGE.0, PAGE.1).usage(100, 20),
            _ => echo(request),
        }
    });
    let model = desk.world.model(Wire::Anthropic).beta("some-beta");
    desk.at_provider(Agent::builder().model(model).tool(search())).max_cost(usd("50")).run().await.unwrap();

    desk.assert_all_answered(3);
    assert_eq!(desk.sizes(), [3, 1]);
    assert_eq!(
        (&desk.column("cost")[1]["usd"], &desk.column("sources")[1][0]["url"]),
        (&json!("0.011"), &json!(PAGE.0))
    );
    assert_eq!(desk.world.last_request().header("anthropic-beta"), Some("some-beta"));
}

/// Kills the first run at each point in turn: before and after each HTTP request, and at each change of its figures.
#[tokio::test(start_paused = true)]
async fn a_kill_at_any_point_neither_submits_nor_pays_twice() {
    for wire in VENDORS {
        for point in 0.. {
            let desk = Desk::with_rows(3);
            desk.world.fake.respond_with(call_then_echo);
            let (tool, runs) = lookup();
            let (left, killed) = (Arc::new(AtomicUsize::new(point)), Arc::new(Notify::new()));
            let kill = killed.clone();
            let is_killed =
                Arc::new(move || (left.fetch_sub(1, Ordering::SeqCst) == 0).then(|| kill.notify_one()).is_some());
            let (fake, check) = (desk.world.fake.clone(), is_killed.clone());
            let dying = desk.world.model(wire).transport(move |request| {
                let (fake, is_killed) = (fake.clone(), check.clone());
                async move {
                    if !is_killed() {
                        let response = fake.handle(request).await;
                        if !is_killed() {
                            return Ok(response);
                        }
                    }
                    std::future::pending().await
                }
            });
            let batch =
                |model: Model| desk.at_provider(Agent::builder().model(model).tool(tool.clone())).max_cost(usd("50"));
            let first = batch(dying).concurrency(1).on_progress(move |_| _ = is_killed());
            let has_survived = tokio::select! {
                biased;
                () = killed.notified() => false,
                summary = first.run() => summary.is_ok(),
            };
            // A run that is writing its output holds the lock until it has.
            sleep(Duration::from_secs(1)).await;

            let summary = batch(desk.world.model(wire)).run().await.unwrap();
            desk.assert_all_answered(3);
            assert_eq!(desk.sizes().iter().sum::<usize>(), 6, "{wire:?} at {point}");
            assert!(runs.load(Ordering::SeqCst) <= 3);
            assert_eq!(summary.progress.cost.status, CostStatus::Estimated, "{wire:?} at {point}");
            assert_eq!(desk.world.fake.batch_rejections(), []);
            if has_survived {
                assert!(point > 20, "only {point} points");
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_made_again_only_if_it_surely_was_not_made() {
    use BatchFault::{CutResults, Error, MadeInSilence, MadeWithError};
    for wire in VENDORS {
        for faults in
            [&[Error(429), Error(529)][..], &[Error(500)], &[MadeWithError(504)], &[MadeInSilence], &[CutResults]]
        {
            let desk = Desk::with_rows(4);
            desk.run_with(wire, faults).await;
            desk.assert_all_answered(4);
            assert_eq!(desk.sizes(), [4], "{wire:?} {faults:?}");
        }
        for faults in [&[Error(401)][..], &[Error(500); 3]] {
            let summary = Desk::with_rows(4).run_with(wire, faults).await;
            assert!(matches!(summary.ending, Ending::Failed(_)) && summary.progress.pending() == 4, "{summary:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_users_batch_of_the_same_size_is_not_taken_for_a_lost_one() {
    let desk = Desk::with_rows(2);
    desk.world.fake.script_batches([BatchFault::Error(500)]);
    let ours = desk.at_provider(desk.world.agent(Wire::Anthropic));
    ours.run_until(sleep(Duration::from_secs(5))).await.unwrap();
    let theirs = Batch::new(&desk.agent(), desk.path("in.csv"), desk.path("theirs.csv"));
    theirs.prompt("Other {prompt}").provider_batch(true).run().await.unwrap();

    ours.run().await.unwrap();
    desk.assert_all_answered(2);
    assert_eq!(desk.sizes(), [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn what_was_not_served_is_sent_again_and_what_was_refused_fails_alone() {
    for wire in VENDORS {
        let desk = Desk::with_rows(4);
        desk.world.fake.respond_with(|request| match request.last_user_text().unwrap() {
            "0" => Reply::error(400, format!("Bad row for {KEY}.")),
            "1" => Reply::error(500, "Sorry."),
            _ => echo(request),
        });
        desk.run_with(wire, &[BatchFault::ExpiresAfter(3)]).await;
        assert_eq!(desk.column("status"), ["failed", "failed", "done", "done"]);
        assert_eq!(desk.sizes(), [4, 2, 1]);
        assert!(
            desk.column("error")[0].as_str().unwrap().starts_with("Bad row") && !desk.read("out.jsonl").contains(KEY)
        );

        desk.world.fake.respond_with(echo);
        desk.run_with(wire, &[]).await;
        desk.assert_all_answered(4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_response_that_cannot_be_read_fails_its_row_and_is_not_paid_for_again() {
    for wire in VENDORS {
        let desk = Desk::with_rows(2);
        desk.world.fake.push(Reply::raw(200, "application/json", r#"{"status":"failed","error":{"message":"Odd."}}"#));
        desk.run_with(wire, &[]).await;
        assert_eq!((desk.column("status"), desk.sizes()), (vec![json!("failed"), json!("done")], vec![2]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_openai_refuses_whole_is_sent_again_without_the_cause() {
    let desk = Desk::with_rows(5);
    desk.run_with(Wire::Responses, &[BatchFault::BadLine(2), BatchFault::QueueFull]).await;
    assert_eq!(desk.column("status"), ["done", "failed", "done", "done", "done"]);
    assert_eq!(desk.sizes(), [5, 4, 2, 2]);
}

#[tokio::test(start_paused = true)]
async fn jobs_grow_again_once_the_queue_has_room() {
    let desk = Desk::with_rows(16);
    desk.run_with(Wire::Responses, &[BatchFault::QueueFull, BatchFault::QueueFull, BatchFault::QueueFull]).await;
    desk.assert_all_answered(16);
    assert_eq!(desk.sizes(), [16, 8, 4, 2, 4, 8, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_leaves_the_batch_at_the_provider_until_it_is_collected_or_cancelled() {
    for wire in VENDORS {
        let desk = Desk::with_rows(3);
        desk.world.fake.hold_batches(true);
        let batch = desk.at_provider(desk.world.agent(wire));
        let summary = batch.run_until(sleep(Duration::from_secs(7200))).await.unwrap();
        assert!(matches!(summary.ending, Ending::Stopped) && summary.progress.at_provider == 3);

        let direct = batch.clone().provider_batch(false).overwrite(true);
        assert!(direct.run().await.unwrap_err().to_string().contains("3 rows of"));
        let summary = direct.clone().cancel_at_provider(true).run().await.unwrap();
        assert_eq!((summary.progress.pending(), summary.progress.at_provider, desk.prompts_sent().len()), (3, 0, 0));
        direct.run().await.unwrap();
        desk.assert_all_answered(3);
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_budget_the_first_answers_let_more_rows_go_at_once() {
    let desk = Desk::with_rows(300);
    let summary = desk.at_provider(desk.world.agent(Wire::Anthropic)).max_cost(usd("2")).run().await.unwrap();
    desk.assert_all_answered(300);
    assert!(desk.sizes()[0] < 10 && desk.sizes()[1] > 250, "{:?}", desk.sizes());
    assert_eq!(summary.progress.cost.usd, Some(usd("0.15")));
}

#[tokio::test(start_paused = true)]
async fn a_response_is_not_lost_to_a_budget_or_a_limit_that_came_after_its_request() {
    let desk = Desk::with_rows(2);
    desk.world.fake.hold_batches(true);
    desk.at_provider(desk.world.agent(Wire::Anthropic)).run_until(sleep(Duration::from_secs(5))).await.unwrap();
    desk.world.fake.hold_batches(false);

    let summary = desk.at_provider(desk.world.agent(Wire::Anthropic).max_cost(usd("0.000001"))).run().await.unwrap();
    assert!(matches!(summary.ending, Ending::Failed(_)) && summary.progress.at_provider == 2, "{summary:?}");
    desk.at_provider(desk.world.agent(Wire::Anthropic)).max_cost(usd("1")).run().await.unwrap();
    desk.assert_all_answered(2);
    assert_eq!(desk.sizes(), [2]);
}

#[tokio::test(start_paused = true)]
async fn no_secret_reaches_the_folder_and_other_providers_are_refused() {
    fn all_text(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(folder) => folder.map(|entry| all_text(&entry.unwrap().path())).collect(),
            Err(_) => fs::read_to_string(path).unwrap(),
        }
    }

    let desk = Desk::with_rows(2);
    desk.world.fake.hold_batches(true);
    let model = desk.world.model(Wire::Anthropic).variable("WHO", "hidden-value");
    let batch = desk.at_provider(Agent::builder().model(model.body(json!({"metadata": {"user_id": {"$env": "WHO"}}}))));
    batch.run_until(sleep(Duration::from_secs(5))).await.unwrap();
    let stored = all_text(desk.dir.path());
    assert!(stored.contains("msgbatch_") && !stored.contains("hidden-value") && !stored.contains(KEY));
    desk.world.fake.hold_batches(false);
    batch.run().await.unwrap();
    assert!(desk.world.last_request().raw().contains("hidden-value"));

    let error = desk.at_provider(desk.world.agent(Wire::Google)).run().await.unwrap_err();
    assert!(error.to_string().contains("has no batch API"));
}
