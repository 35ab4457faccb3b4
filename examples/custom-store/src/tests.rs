use outboard::store::suite;
use outboard::{Agent, LedgerQuery, Model, Result, Store};
use outboard_testkit::{Fake, Reply};

use super::JsonFile;

#[tokio::test]
async fn it_passes_the_suite() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    suite::check(async |rule| {
        let store = Store::new(JsonFile::open(folder.path().join(rule))?);
        Ok((store.clone(), store))
    })
    .await
}

#[tokio::test]
async fn a_conversation_goes_on_after_a_restart() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.json");
    let open = || JsonFile::open(&path).map(Store::new);
    let fake = Fake::new();
    fake.script([Reply::new().thinking("A name.").text("Hello, Ada."), Reply::say("You are Ada.")]);
    let model = Model::new("anthropic/claude-opus-5").base_url("http://127.0.0.1:1").api_key("not-a-real-key");
    let agent = Agent::builder().model(model.transport(fake.transport())).build()?;

    let store = Store::new(JsonFile::open(&path)?);
    agent.session("chat", &store).send("I am Ada.").await?;
    drop(store);
    let report = agent.session("chat", &open()?).send("Who am I?").await?;

    assert_eq!(report.text(), "You are Ada.");
    assert!(fake.requests()[1].raw().contains("Hello, Ada."));
    assert_eq!(fake.rejections(), []);
    assert_eq!(open()?.ledger(LedgerQuery::new()).await?.len(), 2);
    Ok(())
}
