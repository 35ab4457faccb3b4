//! A batch that is run again does only what is missing, and replaces nothing unasked.

use std::{fs, io::Write, sync::atomic::Ordering, time::Duration};

use outboard::{
    ErrorKind, LedgerQuery, TurnOptions, Usd,
    batch::{Batch, Ending},
};
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Desk, echo, usd};
use crate::harness::lookup;

#[tokio::test(start_paused = true)]
async fn after_a_kill_no_function_runs_twice_and_no_stored_response_is_asked_for_again() {
    let desk = Desk::with_rows(4);
    desk.world.fake.respond_with(|request| match request.ends_in_tool_results() {
        false => Reply::new().call("lookup", json!({})).usage(100, 20),
        true => echo(request).delay(Duration::from_secs(10)),
    });
    let (tool, runs) = lookup();
    let batch = desk.batch(&desk.world.agent(Wire::Anthropic).tool(tool).build().unwrap());
    let batch = batch.concurrency(2).ledger(&desk.world.store);
    timeout(Duration::from_secs(15), batch.run()).await.unwrap_err();
    let mut journal = fs::File::options().append(true).open(desk.path("out.jsonl.outboard/journal.jsonl")).unwrap();
    journal.write_all(b"{\"ended\":{\"key\":1").unwrap();

    let summary = batch.run().await.unwrap();
    desk.assert_all_answered(4);
    // Only the two requests that the kill cut off are made again, and the cost says that it lacks them.
    assert_eq!(
        (runs.load(Ordering::SeqCst), desk.world.fake.requests().len(), summary.progress.done_before),
        (4, 10, 2)
    );
    assert_eq!(summary.progress.cost.usd, Some(usd("0.008")));
    assert!(summary.progress.cost.missing.contains(&"an attempt that broke off".into()));
    let ledger = desk.world.store.ledger(LedgerQuery::new()).await.unwrap();
    assert_eq!(ledger.iter().filter_map(|entry| entry.cost.usd).sum::<Usd>(), usd("0.008"));
}

#[tokio::test(start_paused = true)]
async fn a_stop_lets_running_rows_end_and_a_second_process_is_refused() {
    let desk = Desk::with_rows(6);
    desk.world.fake.respond_with(|request| echo(request).delay(Duration::from_secs(10)));
    let batch = desk.batch(&desk.agent()).concurrency(2);
    let stop = async {
        sleep(Duration::from_secs(5)).await;
        assert_eq!(batch.run().await.unwrap_err().kind(), ErrorKind::Busy);
    };
    assert!(matches!(batch.run_until(stop).await.unwrap().ending, Ending::Stopped));
    assert_eq!(desk.column("status"), ["done", "done", "pending", "pending", "pending", "pending"]);
    batch.run().await.unwrap();
    desk.assert_all_answered(6);
    assert_eq!(desk.prompts_sent().len(), 6);
}

#[tokio::test]
async fn rows_can_be_added_moved_and_mended_between_runs() {
    let desk = Desk::new();
    desk.write("in.csv", "prompt,note\na,1\nb,2\nc,3,oops\nd,4\n");
    desk.world.fake.script([Reply::say("Re: a"), Reply::error(400, "Not now.")]);
    let batch = desk.batch(&desk.agent()).concurrency(1);
    batch.run().await.unwrap();

    desk.write("in.csv", "prompt,note\nnew,0\nd,changed\nc,3\nb,2\na,1\na,again\n");
    batch.run().await.unwrap();
    assert_eq!(desk.prompts_sent(), ["a", "b", "d", "new", "c", "b", "a"]);
    assert_eq!(desk.column("text"), ["Re: new", "Re: d", "Re: c", "Re: b", "Re: a", "Re: a"]);
    assert_eq!(desk.column("note")[1], "changed");
}

#[tokio::test]
async fn a_file_that_the_batch_did_not_write_is_replaced_only_on_request() {
    let desk = Desk::with_rows(2);
    let batch = desk.batch(&desk.agent());
    for (content, reason) in [("mine", "exists already"), ("edited", "has been changed since")] {
        desk.write("out.jsonl", content);
        assert!(batch.run().await.unwrap_err().to_string().contains(reason));
        assert_eq!(desk.read("out.jsonl"), content);
        batch.clone().overwrite(true).run().await.unwrap();
        desk.assert_all_answered(2);
    }
    assert_eq!(desk.prompts_sent().len(), 2);

    let path = desk.path("out.jsonl");
    let error = batch.on_progress(move |_| fs::write(&path, "meanwhile").unwrap()).run().await.unwrap_err();
    assert!(error.to_string().contains("was changed while the batch ran"));
    assert_eq!(desk.read("out.jsonl"), "meanwhile");

    let onto_itself = Batch::new(&desk.agent(), desk.path("in.csv"), desk.path("./in.csv")).overwrite(true);
    assert!(onto_itself.run().await.unwrap_err().to_string().contains("is the input"));
}

#[tokio::test]
async fn answers_to_another_agent_or_prompt_are_not_mixed_in_or_replaced_unasked() {
    let desk = Desk::with_rows(2);
    desk.world.fake.push(Reply::say("Cut").stop(Stop::MaxTokens).usage(100, 20));
    let batch = desk.batch(&desk.agent()).concurrency(1);
    batch.run().await.unwrap();

    let changed = batch.clone().options(TurnOptions::new().system("Be brief."));
    assert!(changed.run().await.unwrap_err().to_string().contains("--keep-answers"));
    changed.clone().keep_answers(true).run().await.unwrap();
    desk.assert_all_answered(2);
    assert_eq!(desk.prompts_sent(), ["0", "1", "0"]);
    assert_eq!(desk.column("cost")[0]["usd"], "0.002");

    let reworded = changed.prompt("Say {prompt}");
    assert!(reworded.run().await.unwrap_err().to_string().contains("answers to other prompts"));
    for _ in 0..2 {
        let summary = reworded.clone().overwrite(true).run().await.unwrap();
        assert_eq!((desk.prompts_sent().len(), summary.progress.cost.usd), (5, Some(usd("0.002"))));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_output_may_be_a_link_to_another_file_system() {
    let (desk, elsewhere) = (Desk::with_rows(2), tempfile::NamedTempFile::new_in("/dev/shm").unwrap());
    std::os::unix::fs::symlink(elsewhere.path(), desk.path("out.jsonl")).unwrap();

    desk.batch(&desk.agent()).run().await.unwrap();

    desk.assert_all_answered(2);
    assert!(desk.path("out.jsonl").is_symlink());
}
