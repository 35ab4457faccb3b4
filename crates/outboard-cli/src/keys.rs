//! `outboard keys`.

use std::num::NonZeroU32;

use clap::{Args, Subcommand};
use jiff::{Span, Timestamp, ZonedDateTime, civil::Date, tz::TimeZone};
use outboard::Usd;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Api, ServerFlag},
    exit::{Exit, Outcome},
    terminal::{self, Line, Table},
    view::figures,
};

#[derive(Args)]
#[command(after_help = "The server's own token is read from OUTBOARD_TOKEN.")]
pub(crate) struct Keys {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    server: ServerFlag,
    /// Print one JSON object for each key
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Make a key, and print its secret
    Create(NewKey),
    /// List the keys, newest first
    List {
        /// Also those that have been revoked
        #[arg(long)]
        revoked: bool,
    },
    /// Revoke a key, which also ends its streams and turns
    Revoke {
        /// The key's id, such as key_0123456789abcdef
        id: String,
    },
}

#[derive(Args)]
struct NewKey {
    /// What to call it
    name: String,
    /// Keys of one tenant share their sessions [default: a tenant of its own]
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// An agent that it may use. Can be repeated [default: all]
    #[arg(long, value_name = "SLUG")]
    agent: Vec<String>,
    /// A model, an alias or a pattern with * that it may use. Can be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    model: Vec<String>,
    /// The most that it may spend, in US dollars
    #[arg(long, value_name = "USD")]
    budget: Option<Usd>,
    /// What the budget is for. Days and months are those of UTC
    #[arg(long, default_value = "month", value_parser = ["day", "month", "total"], requires = "budget")]
    per: String,
    /// How many requests it may make in a minute
    #[arg(long, value_name = "N")]
    requests_per_minute: Option<NonZeroU32>,
    /// When it stops working: a time, the start of a day in your time zone, or a span such as 30d
    #[arg(long, value_name = "WHEN", value_parser = parse_expiry)]
    expires: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Page {
    keys: Vec<Value>,
    next: Option<String>,
}

impl Keys {
    pub(crate) async fn run(self) -> Outcome {
        let api = Api::new(&self.server)?;
        match self.action {
            Action::Create(new) => create(&api, new, self.json).await?,
            Action::List { revoked } => print(&list(&api, revoked).await?, self.json)?,
            Action::Revoke { id } => {
                api.call::<()>((Method::DELETE, api.url(&["keys", &id])), String::new(), &[]).await?;
                terminal::tell(&Line::from("Revoked ").bold(id));
            }
        }
        Ok(Exit::Done)
    }
}

/// The secret alone goes to standard output, for a script to keep.
async fn create(api: &Api, new: NewKey, is_json: bool) -> Outcome<()> {
    let unless_empty = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
    let body = json!({
        "name": new.name, "tenant": new.tenant, "agents": unless_empty(new.agent), "models": unless_empty(new.model),
        "budget": new.budget.map(|usd| json!({"usd": usd, "per": new.per})),
        "requestsPerMinute": new.requests_per_minute, "expiresAt": new.expires,
    });
    let (_, key): (_, Value) = api.call((Method::POST, api.url(&["keys"])), body.to_string(), &[]).await?;
    if is_json {
        return Ok(terminal::print_json(&key)?);
    }
    terminal::tell(&Line::from("Made ").bold(text(&key["id"])).dim(". Its secret is shown only this once:"));
    Ok(terminal::print(&text(&key["secret"]).into())?)
}

async fn list(api: &Api, revoked: bool) -> Outcome<Vec<Value>> {
    let (mut keys, mut after) = (Vec::new(), None::<String>);
    loop {
        let mut url = api.url(&["keys"]);
        url.query_pairs_mut().append_pair("revoked", &revoked.to_string()).extend_pairs(after.map(|it| ("after", it)));
        let (_, page): (_, Page) = api.call((Method::GET, url), String::new(), &[]).await?;
        keys.extend(page.keys);
        after = page.next;
        if after.is_none() {
            return Ok(keys);
        }
    }
}

fn print(keys: &[Value], is_json: bool) -> std::io::Result<()> {
    if is_json {
        return keys.iter().try_for_each(terminal::print_json);
    } else if keys.is_empty() {
        terminal::tell(&Line::new().dim("There are no keys. `outboard keys create NAME` makes one."));
        return Ok(());
    }
    let mut table = Table::new(&["ID", "NAME", "TENANT", ">SPENT", "BUDGET", "ENDS"]);
    for key in keys {
        let spent = text(&key["spentUsd"]).parse().map(figures::dollars).unwrap_or_default();
        let budget = key.get("budget").map(|it| format!("${} {}", text(&it["usd"]), period(text(&it["per"]))));
        let ends = match text(&key["expiresAt"]).parse() {
            _ if key.get("revokedAt").is_some() => "revoked".into(),
            Ok(time) => TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string(),
            Err(_) => String::new(),
        };
        let cells = [text(&key["name"]).into(), text(&key["tenant"]).into(), spent, budget.unwrap_or_default(), ends];
        table.row(std::iter::once(Line::new().bold(text(&key["id"]))).chain(cells.map(Line::from)));
    }
    table.print()
}

fn period(per: &str) -> String {
    if per == "total" { "in all".into() } else { format!("a {per}") }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn parse_expiry(text: &str) -> Result<Timestamp, &'static str> {
    let day = || text.parse::<Date>().ok().filter(|day| day.to_string() == text);
    let start_of_day = || TimeZone::system().to_timestamp(day()?.into()).ok();
    let from_now = || Some(ZonedDateTime::now().checked_add(text.parse::<Span>().ok()?).ok()?.timestamp());
    let time = text.parse().ok().or_else(start_of_day).or_else(from_now);
    time.ok_or("write it like 30d, 2027-01-31 or 2027-01-31T12:00:00Z")
}
