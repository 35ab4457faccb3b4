//! `completions` and `schema`.

use serde_json::json;
use tokio::process::Command;

use crate::scene::{Run, Scene};

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let scene = Scene::new(json!({})).await;
    let script = scene.run("completions bash").await.exits(0).stdout;
    for (words, expected) in [("res", "resume\n"), ("resume --app", "--approve\n"), ("usage --by mo", "model\n")] {
        let complete = format!(
            r#"COMP_WORDS=(outboard {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _outboard outboard "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        scene.write("complete.sh", &format!("{script}\n{complete}"));
        let run = Run::from(Command::new("bash").arg(scene.path("complete.sh")).output().await.unwrap());
        assert_eq!(run.stdout, expected);
    }
    scene.run("completions zsh").await.exits(0).prints("#compdef outboard");
    scene.run("completions tcsh").await.exits(2).tells("fish");
}

#[tokio::test]
async fn an_agent_can_point_at_the_schema_that_is_printed() {
    let scene = Scene::new(json!({"$schema": "agent.schema.json"})).await;
    assert_eq!(scene.run("schema").await.exits(0).stdout, outboard::Definition::SCHEMA);
    scene.run("check -a agent.json").await.exits(0);
}
