//! `outboard keys`.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::replica::{Api, Replica, TOKEN};

/// The exit status, standard output and standard error.
async fn keys(api: &Api, token: &str, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outboard"));
    command.arg("keys").args(arguments.split(' ')).args(["--server", &api.url]);
    let output = command.env_clear().envs([("OUTBOARD_TOKEN", token), ("TZ", "UTC")]).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[tokio::test]
async fn a_key_is_made_listed_and_revoked() {
    let folder = tempfile::tempdir().unwrap();
    let Replica { api, process: _process } = Replica::start(folder.path().join("db"), "http://127.0.0.1:1", &[]).await;
    let create = "create Acme --tenant acme --budget 12.50 --model openai/* --expires 2999-01-31";
    let (status, secret, _) = keys(&api, TOKEN, create).await;
    let secret = secret.trim_end();
    assert!(status == 0 && secret.starts_with("obk_") && !secret.contains('\n'), "{secret}");

    let key = api.call(Method::GET, "/v1/keys", Value::Null).await["keys"][0].take();
    assert_eq!([&key["budget"], &key["models"]], [&json!({"usd": "12.5", "per": "month"}), &json!(["openai/*"])]);
    let (_, table, _) = keys(&api, TOKEN, "list").await;
    assert!(
        table.contains("$12.5 a month") && table.contains("2999-01-31 00:00") && !table.contains("obk_"),
        "{table}"
    );

    let (status, _, complaint) = keys(&api, secret, "list").await;
    assert!(status == 1 && complaint.contains("only the server's own token"), "{complaint}");
    assert_eq!(keys(&api, TOKEN, "create A --expires soon").await.0, 2);
    assert_eq!(keys(&api, TOKEN, "create A --expires 30d").await.0, 0);

    let revoke = format!("revoke {}", key["id"].as_str().unwrap());
    assert_eq!((keys(&api, TOKEN, &revoke).await.0, keys(&api, TOKEN, &revoke).await.0), (0, 1));
    assert_eq!(keys(&api, TOKEN, "list --json").await.1.lines().count(), 1);
}
