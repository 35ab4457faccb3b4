//! Middleware that keeps email addresses in the conversation's text from every provider. It does not look into files.
//!
//! ```sh
//! ANTHROPIC_API_KEY=… OPENAI_API_KEY=… cargo run --example redactor
//! ```

use std::sync::LazyLock;

use fancy_regex::Regex;
use outboard::{
    Agent,
    middleware::{Middleware, Next, Request, ResponseFuture},
};

static EMAIL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.+-]+@[\w-]+(\.[\w-]+)+").unwrap());

pub(crate) struct Redactor;

impl Middleware for Redactor {
    fn call<'a>(&'a self, mut request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        // A replacement over the whole body could break a signature or a file. This reaches only text.
        request.map_text(|text| EMAIL.replace_all(text, "[email]").into_owned());
        next.run(request)
    }
}

#[tokio::main]
async fn main() -> outboard::Result<()> {
    let agent = Agent::builder()
        .model("anthropic/claude-opus-5")
        .fallback("openai/gpt-5.6")
        .map_models(|model| model.middleware(Redactor))
        .build()?;
    println!("{}", agent.run("Repeat this: write to ada@example.com.").await?.text());
    Ok(())
}
