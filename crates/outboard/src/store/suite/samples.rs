//! What the rules put in a store.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    cost::Cost,
    event::Status,
    message::Usage,
    store::{LedgerEntry, LedgerKind, Row, Summary},
};

pub(in crate::store) fn rows(seqs: impl IntoIterator<Item = u64>) -> Vec<Row> {
    let row = |seq| {
        let event = format!(
            r#"{{"type":"user.message","session":"s","turn":1,"at":"2026-01-01T00:00:00Z","seq":{seq},"text":"hi"}}"#
        );
        Row { seq, event, record: (seq % 2 == 0).then(|| format!(r#"{{"record":{seq}}}"#)) }
    };
    seqs.into_iter().map(row).collect()
}

pub(super) fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub(super) fn ended(status: Status) -> Option<Summary> {
    Some(Summary { status: Some(status), turns: 1, ..Summary::default() })
}

pub(super) fn running(title: &str) -> Option<Summary> {
    Some(Summary { title: title.into(), turns: 1, ..Summary::default() })
}

pub(super) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub(in crate::store) fn entry(session: &str, seq: u64, second: i64, usd: &str) -> LedgerEntry {
    LedgerEntry {
        at: time(second),
        session: session.into(),
        seq,
        agent: "agent".into(),
        tenant: String::new(),
        payer: String::new(),
        user: String::new(),
        kind: LedgerKind::ApplicationCall,
        provider: "p".into(),
        model: "é \"m\" \\".into(),
        tool: Some("007".into()),
        usage: Usage { input_tokens: Some(u64::MAX), server_tool_use: [("\0".into(), 1)].into(), ..Usage::default() },
        cost: Cost::reported(usd.parse().unwrap()),
    }
}
