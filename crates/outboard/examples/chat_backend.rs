//! A chat back end that keeps messages in its own table, with edit, regenerate and a choice of model.
//!
//! `ANTHROPIC_API_KEY=… OPENAI_API_KEY=… cargo run --example chat_backend`

use outboard::{Agent, Message, Model, ProviderTool, Role};
use sqlx::SqlitePool;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(crate) struct Chats(SqlitePool);

impl Chats {
    pub(crate) async fn open(url: &str) -> Result<Self> {
        let database = SqlitePool::connect(url).await?;
        let table = "CREATE TABLE IF NOT EXISTS messages (chat INT, place INT, json TEXT, PRIMARY KEY (chat, place))";
        sqlx::query(table).execute(&database).await?;
        Ok(Self(database))
    }

    pub(crate) async fn messages(&self, chat: i64) -> Result<Vec<Message>> {
        let query = sqlx::query_scalar("SELECT json FROM messages WHERE chat = ? ORDER BY place").bind(chat);
        let rows: Vec<String> = query.fetch_all(&self.0).await?;
        rows.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
    }

    pub(crate) async fn send(&self, chat: i64, text: &str, model: Model) -> Result<String> {
        self.edit(chat, usize::MAX, text, model).await
    }

    /// Replaces the message at `place`, and all that follows it.
    pub(crate) async fn edit(&self, chat: i64, place: usize, text: &str, model: Model) -> Result<String> {
        let mut messages = self.messages(chat).await?;
        messages.truncate(place);
        messages.push(Message::user(text));
        self.answer(chat, messages, model).await
    }

    /// Answers the user's last message again.
    pub(crate) async fn regenerate(&self, chat: i64, model: Model) -> Result<String> {
        let mut messages = self.messages(chat).await?;
        let last = messages.iter().rposition(|message| message.role == Role::User).ok_or("the chat is empty")?;
        messages.truncate(last + 1);
        self.answer(chat, messages, model).await
    }

    /// Answers the last of `messages`, and stores it and the answer in place of what came after the others.
    async fn answer(&self, chat: i64, mut messages: Vec<Message>, model: Model) -> Result<String> {
        let agent = Agent::builder().model(model).tool(ProviderTool::preset("web_search")).build()?;
        let report = agent.run(messages.clone()).await?;
        let unchanged = messages.len() - 1;
        messages.extend(report.messages());

        let mut transaction = self.0.begin().await?;
        let delete = sqlx::query("DELETE FROM messages WHERE chat = ? AND place >= ?");
        delete.bind(chat).bind(unchanged as i64).execute(&mut *transaction).await?;
        for (message, place) in messages.iter().zip(0..).skip(unchanged) {
            let insert = sqlx::query("INSERT INTO messages VALUES (?, ?, ?)").bind(chat).bind::<i64>(place);
            insert.bind(serde_json::to_string(message)?).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(report.text().into())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let chats = Chats::open("sqlite://chats.db?mode=rwc").await?;
    println!("{}", chats.send(1, "What is new in Rust?", Model::new("anthropic/claude-opus-5")).await?);
    println!("{}", chats.regenerate(1, Model::new("openai/gpt-5.6")).await?);
    println!("{}", chats.edit(1, 0, "What is new in Zig?", Model::new("anthropic/claude-opus-5")).await?);
    Ok(())
}
