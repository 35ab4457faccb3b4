//! Follows the chunks of a stream. A plain response is read as a stream of one chunk.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    response::{Delta, Message},
    usage::Meter,
};
use crate::{
    json::{Json, object},
    message::Source,
    wire::{
        Decoder, Draft, Fault, ending,
        text_pattern::{self, TextPattern},
    },
};

#[derive(Default)]
pub(super) struct Stream {
    message: Message,
    meter: Meter,
    id: Option<Json>,
    finish_reason: Option<String>,
    /// Perplexity repeats these two in every chunk.
    citations: Option<Box<RawValue>>,
    search_results: Option<Box<RawValue>>,
    pattern: TextPattern,
    tier: Option<Box<RawValue>>,
    has_choice: bool,
    /// It had a list of choices, if only an empty one.
    is_completion: bool,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    service_tier: Option<&'a RawValue>,
    #[serde(borrow)]
    x_groq: Option<Box<Groq<'a>>>,
    #[serde(borrow)]
    citations: Option<&'a RawValue>,
    #[serde(borrow)]
    search_results: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(borrow)]
    obfuscation: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Box<Delta<'a>>>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    /// Mistral's, in place of `message`, when it has run a tool.
    #[serde(borrow)]
    messages: Option<Vec<Delta<'a>>>,
    finish_reason: Option<String>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Groq<'a> {
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct SearchResult {
    url: Option<String>,
    title: Option<String>,
}

impl Decoder for Stream {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        match data.trim() {
            _ if draft.stopped.is_some() => Ok(()),
            _ if name == "error" => Err(Fault::in_stream(data)),
            "[DONE]" => self.settle(draft),
            chunk if chunk.starts_with('{') => match self.pattern.text_of(chunk) {
                Some(text) => {
                    self.message.add_text(text, draft);
                    Ok(())
                }
                None => self.read(chunk, true, draft),
            },
            _ => Ok(()),
        }
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.read(body, false, draft)?;
        if self.is_completion { self.settle(draft) } else { Err(Fault::in_stream(body)) }
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        // Perplexity sends no `[DONE]`.
        if self.finish_reason.is_some() { self.settle(draft) } else { Ok(()) }
    }
}

impl Stream {
    fn read(&mut self, data: &str, is_streamed: bool, draft: &mut Draft) -> Result<(), Fault> {
        let chunk: Chunk = serde_json::from_str(data)?;
        self.pattern.forget();
        self.is_completion |= chunk.choices.is_some();
        if let Some(tier) = chunk.service_tier.filter(|tier| self.tier.as_ref().is_none_or(|it| it.get() != tier.get()))
        {
            self.tier = Some(tier.to_owned());
            draft.bill_details.service.note_tier(Json::from(tier).text_at("").as_deref());
        }
        let choice = chunk.choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0);
        let (groq_usage, groq_error) = chunk.x_groq.map_or((None, None), |groq| (groq.usage, groq.error));
        if let Some(usage) = chunk.usage.or(groq_usage).or(choice.as_ref().and_then(|choice| choice.usage)) {
            self.meter.update(usage, draft);
        }
        if chunk.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        if let Some(error) = groq_error.or(choice.as_ref().and_then(|choice| choice.error)) {
            return Err(Fault::in_stream(error.get()));
        }
        if self.id.is_none() {
            self.id = chunk.id.filter(|id| id.get() != r#""""#).map(Json::from);
        }
        for (kept, sent) in [(&mut self.citations, chunk.citations), (&mut self.search_results, chunk.search_results)] {
            let is_news =
                |sent: &&RawValue| sent.get() != "[]" && kept.as_ref().is_none_or(|kept| kept.get() != sent.get());
            if let Some(sent) = sent.filter(is_news) {
                *kept = Some(sent.to_owned());
            }
        }

        let Some(choice) = choice else { return Ok(()) };
        // Perplexity sends both: the new piece, and everything so far.
        match (choice.delta, choice.message) {
            (Some(delta), _) if is_streamed => {
                if let Some(content) = delta.content.filter(|content| is_whole_delta(data, content)) {
                    self.pattern.learn(data, content, &[chunk.obfuscation]);
                }
                self.message.add(*delta, true, draft)?;
            }
            (_, Some(whole)) if !self.has_choice => {
                self.message.add(serde_json::from_str(whole.get())?, false, draft)?
            }
            _ => choice.messages.into_iter().flatten().try_for_each(|whole| self.message.add(whole, false, draft))?,
        }
        self.has_choice = true;
        // Qwen writes "null" for none. Some gateways close every stream with `stop`, which must not hide a cut.
        if let Some(reason) = choice.finish_reason.filter(|reason| !matches!(&**reason, "" | "null"))
            && self.finish_reason.as_deref().is_none_or(ending::is_finished)
        {
            self.finish_reason = Some(reason);
        }
        Ok(())
    }

    fn settle(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        if !self.has_choice || draft.stopped.is_some() {
            return Ok(());
        }
        let message = std::mem::take(&mut self.message);
        let (has_refused, gateway) = (message.has_refused(), message.provider_metadata.clone());
        let executed = message.executed.families();
        let listed = self.listed();
        message.record(listed, draft);
        self.meter.end(&executed, gateway.as_ref(), draft);
        let metadata = object! {
            "id": self.id.as_ref(),
            "usage": self.meter.stated(),
            "searchResults": self.search_results.as_deref(),
            "providerMetadata": gateway,
        };
        draft.metadata = Some(object! {"openai": metadata}.to_json());

        let reason = if has_refused { "refusal" } else { self.finish_reason.as_deref().unwrap_or("stop") };
        draft.stop(ending::judge(reason, draft)?, reason);
        Ok(())
    }

    /// The sources beside the message, in the order that `[n]` in the text counts them.
    fn listed(&self) -> Vec<Source> {
        let [urls, results] = [&self.citations, &self.search_results].map(|raw| raw.as_deref().map(Json::from));
        let results: Vec<SearchResult> = results.and_then(|results| results.decode().ok()).unwrap_or_default();
        let urls: Option<Vec<String>> = urls.and_then(|urls| urls.decode().ok());
        let urls = urls.unwrap_or_else(|| results.iter().filter_map(|result| result.url.clone()).collect());
        let title = |url: &String| results.iter().find(|result| result.url.as_ref() == Some(url))?.title.clone();
        urls.into_iter().map(|url| Source { title: title(&url), url: Some(url), ..Source::default() }).collect()
    }
}

/// Whether the delta has nothing but `content`, which is a slice of `chunk`.
fn is_whole_delta(chunk: &str, content: &RawValue) -> bool {
    let place = text_pattern::place(chunk, content);
    chunk[..place.start].ends_with(r#"{"content":"#) && chunk[place.end..].starts_with('}')
}
