//! Middleware that answers a repeated request from memory, at no cost.
//!
//! ```sh
//! ANTHROPIC_API_KEY=… cargo run --example cache
//! ```
//!
//! A replayed response does not run its hosted tools again, so cache only where an old result will do.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use outboard::{
    Model,
    middleware::{Middleware, Next, Recording, Request, Response, ResponseFuture},
};

/// Keeps every whole response. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Cache(Arc<Mutex<HashMap<String, Recording>>>);

impl Middleware for Cache {
    fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        let (key, recordings) = (request.cache_key(), self.0.clone());
        let known = recordings.lock().unwrap().get(&key).cloned();
        Box::pin(async move {
            if let Some(recording) = known {
                return Ok(Response::replay(recording));
            }
            // The response still streams. One that fails or is cut short never completes, so it is not kept.
            let response = next.run(request).await?;
            Ok(response.on_complete(move |recording| {
                recordings.lock().unwrap().insert(key, recording);
            }))
        })
    }
}

#[tokio::main]
async fn main() -> outboard::Result<()> {
    let model = Model::new("anthropic/claude-opus-5").middleware(Cache::default());
    for _ in 0..2 {
        let report = model.complete("Who wrote Emma?", []).await?;
        println!("{} ({})", report.text(), report.cost());
    }
    Ok(())
}
