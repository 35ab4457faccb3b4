//! `anthropic/demo`, a model that any command can use. It knows the questions of the tutorial.

use outboard::{Model, Prices, Usd};
use outboard_testkit::{Fake, Reply, Request};
use serde_json::json;

use super::pages::{NEWS, PLAN, REPORT};

const NOTE: &str = "Wind made 52% of the power in 2026.";
const OFF_SCRIPT: &str = "I am a scripted model, and know only the questions of Outboard's tutorial. \
    For a real answer, set ANTHROPIC_API_KEY and use the model anthropic/claude-opus-5.";

pub(crate) fn is_demo(provider: &str, model: &str) -> bool {
    (provider, model) == ("anthropic", "demo")
}

/// Has a fake in this process answer for the demo model. Any other model is returned as it is.
pub(crate) fn connect_if_demo(model: Model) -> Model {
    if !is_demo(model.provider(), model.name()) {
        return model;
    }
    let fake = Fake::new();
    // Each command has a fake of its own, which has not seen what earlier ones answered.
    fake.record(false).trust_unknown_state(true).respond_with(reply);
    let usd = |dollars| Usd::from_f64(dollars).unwrap_or(Usd::ZERO);
    let prices = Prices::new().input(usd(5.0)).output(usd(25.0)).server_tool("web_search", usd(0.01));
    model.base_url(fake.url()).api_key("scripted").transport(fake.transport()).prices(prices)
}

fn reply(request: &Request) -> Reply {
    let message = request.last_user_text().unwrap_or_default().to_lowercase();
    if request.ends_in_tool_results() {
        let last = request.body()["messages"].as_array().and_then(|messages| messages.last());
        let failed = last.is_some_and(|message| message["content"][0]["is_error"] == true);
        Reply::say(if failed { "The note was not saved." } else { "The note is saved." }).usage(2_600, 20)
    } else if message.contains("note") && request.function_names().contains(&"save_note") {
        Reply::new().call("save_note", json!({"text": NOTE})).usage(2_500, 60)
    } else if message.contains("sum") {
        let is_french = request.body()["system"].to_string().contains("French");
        let text = if is_french { "L'éolien fournit la moitié du courant." } else { "Wind makes half of the power." };
        Reply::say(text).usage(2_700, 20)
    } else if message.contains("2030") {
        Reply::say("The council aims for 75% by 2030.").usage(2_400, 20)
    } else if message.contains("wind") && request.declares_search() {
        Reply::new()
            .search("Example Island wind share of electricity", &[REPORT, NEWS, PLAN])
            .cited("Wind made 52% of Example Island's power in 2026.", REPORT.0, REPORT.1)
            .text(" ")
            .cited("The North Bank farm opened that year.", NEWS.0, NEWS.1)
            .usage(2_200, 120)
    } else {
        Reply::say(OFF_SCRIPT).usage(100, 40)
    }
}
