//! Sums of the ledger.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Replica, World, on_each_store};

on_each_store!(
    each_grouping_has_tool_fees_apart_and_a_key_sees_its_tenant,
    csv_marks_what_is_partial_and_keeps_names_as_text,
    an_entry_that_is_written_late_is_added_to_a_day_that_was_summed,
);

async fn rows(holder: &Replica, query: &str) -> Value {
    let (status, report) = holder.get(&format!("/v1/usage?{query}")).await;
    assert_eq!(status, 200, "{report}");
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["key"], row["cost"]["usd"], row["toolFeesUsd"]]))
        .collect()
}

/// A turn that costs $0.0045 in tokens and $0.01 in fees.
async fn search(world: &World, holder: &Replica, user: &str) {
    world.fake.push(Reply::new().search("rust", &[("https://example.com", "Rust")]).text("Found.").usage(1_000, 100));
    let session = holder.create(json!({"agent": "assistant", "metadata": {"user": user}})).await;
    holder.ask(&session, json!({"text": "Look it up."})).await;
    assert_eq!(holder.delete(&session).await.0, 204);
}

async fn each_grouping_has_tool_fees_apart_and_a_key_sees_its_tenant(world: World) {
    let server = world.start().await;
    let (holder, _) = server.key(json!({"name": "Acme's", "tenant": "acme"})).await;
    for (holder, user) in [(&holder, "ada"), (&holder, "ada"), (&server, "bob")] {
        search(&world, holder, user).await;
    }
    let (two, one) = (|key| json!([key, "0.029", "0.02"]), |key| json!([key, "0.0145", "0.01"]));
    assert_eq!(rows(&server, "by=tenant").await, json!([two("acme"), one("(none)")]));
    assert_eq!(rows(&server, "by=user").await, json!([two("ada"), one("bob")]));
    assert_eq!(rows(&server, "by=tool").await, json!([["web_search", "0.03", "0.03"]]));
    assert_eq!(rows(&server, "by=agent&tenant=").await, json!([one("assistant")]));
    assert_eq!(rows(&holder, "by=model").await, json!([two("anthropic/claude-sonnet-4-5")]));
    assert_eq!(server.get("/v1/usage?by=key").await.1["rows"][0]["name"], "Acme's");
    assert_eq!(rows(&server, "until=2020-01-01").await, json!([]));
    assert_eq!(server.get("/v1/usage?since=yesterday").await.0, 400);
}

async fn csv_marks_what_is_partial_and_keeps_names_as_text(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::say("Hi.").usage(10, 5));
    let labels = json!({"user": "=SUM(A1), \"x\""});
    let session = server.create(json!({"agent": {"model": "anthropic/unheard-of"}, "metadata": labels})).await;
    server.ask(&session, json!({"text": "Hello?"})).await;

    assert_eq!(server.get("/v1/usage").await.1["total"]["partial"], true);
    let response = server.request(Method::GET, "/v1/usage?by=user").header("accept", "text/csv").send().await.unwrap();
    let csv = response.text().await.unwrap();
    let [heading, row] = csv.lines().collect::<Vec<_>>()[..] else { panic!("{csv}") };
    assert!(heading.starts_with("user,requests,calls,inputTokens,outputTokens,"), "{heading}");
    assert!(row.starts_with("\"'=SUM(A1), \"\"x\"\"\",1,0,10,5,") && row.contains(",partial,"), "{row}");
}

async fn an_entry_that_is_written_late_is_added_to_a_day_that_was_summed(world: World) {
    let server = world.start().await;
    search(&world, &server, "ada").await;
    // 1577880000 is noon on the first day of 2020.
    world.execute("UPDATE outboard_ledger SET at = 1577880000000000 WHERE kind = 'request'").await;
    let day = "since=2020-01-01&until=2020-01-02";
    assert_eq!(rows(&server, day).await, json!([["2020-01-01", "0.0145", "0.01"]]));

    search(&world, &server, "ada").await;
    world.execute("UPDATE outboard_ledger SET at = 1577880000000001, late = 1 WHERE kind = 'request' AND at > 1600000000000000").await;
    assert_eq!(rows(&server, day).await, json!([["2020-01-01", "0.029", "0.02"]]));
    let (_, daily) = server.get(&format!("/v1/usage?{day}&by=user&daily=true")).await;
    assert_eq!([&daily["rows"][0]["day"], &daily["rows"][0]["key"]], ["2020-01-01", "ada"]);
    assert_eq!(rows(&server, "since=2020-01-01T12:00:00.000001Z&until=2020-01-02").await[0][1], "0.0145");
}
