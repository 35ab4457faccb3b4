//! Finds names of models and providers that look misspelt.
//!
//! A name that is merely unknown may be that of a new model or of the user's own server, so it gets only a note.

use crate::{
    agent::{Candidate, Parts},
    cost::chat_models,
    provider,
    text::clip,
};

/// The most letters that a slip of the fingers adds, drops, changes or swaps.
const MAX_SLIPS: usize = 2;

#[derive(Default)]
pub(super) struct Findings {
    pub(super) notes: Vec<String>,
    pub(super) mistakes: Vec<String>,
}

pub(super) fn check(agent: &Parts) -> Findings {
    let mut findings = Findings::default();
    agent.candidates.iter().for_each(|candidate| findings.check_model(candidate));
    for tool in &agent.toolbox.provider_tools {
        let Some(pin) = tool.tool.provider.as_deref() else { continue };
        let is_used = agent.candidates.iter().any(|candidate| tool.is_for(candidate.model.provider(), candidate.spec));
        let is_configured = agent.config.as_ref().is_some_and(|config| config.resolve(&format!("{pin}/model")).is_ok());
        if !is_used && !is_configured && !provider::is_built_in(pin) {
            let own = agent.candidates.iter().map(|candidate| candidate.model.provider());
            findings.check_pin(&tool.name, pin, own);
        }
    }
    findings
}

impl Findings {
    fn check_model(&mut self, candidate: &Candidate) {
        let (model, label) = (&candidate.model, candidate.model.provider());
        if candidate.rates().is_priced() {
            return;
        }
        let mut known = chat_models(label);
        known.retain(|name| provider::may_serve(label, name));
        let Some((name, slips)) = nearest(model.name(), known.iter().map(String::as_str)) else { return };
        let is_another_version = known.iter().any(|known| without_version(known) == without_version(model.name()));
        if slips <= MAX_SLIPS && !is_another_version {
            let advice = "If the name is right, give the model its `prices`";
            self.mistakes.push(format!("{model} is not a known model: did you mean {label}/{name}? {advice}."));
        } else {
            self.notes.push(format!("{model} is not in the price table. The nearest name there is {label}/{name}."));
        }
    }

    fn check_pin<'a>(&mut self, tool: &str, pin: &str, own: impl Iterator<Item = &'a str>) {
        let problem = format!("{tool} is pinned to `{}`, which is not a known provider", clip(pin, 80));
        match nearest(pin, own.chain(provider::labels().into_iter().map(|label| label as &str))) {
            Some((label, ..=MAX_SLIPS)) => self.mistakes.push(format!("{problem}: did you mean `{label}`?")),
            _ => self.notes.push(format!("{problem}, so it is never sent.")),
        }
    }
}

/// The known name that is the fewest slips away, and how many.
fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let name = clip(name, 200).to_lowercase();
    known.map(|known| (known, strsim::osa_distance(&name, known))).min_by_key(|(_, slips)| *slips)
}

/// The words of a name, without its numbers.
fn without_version(name: &str) -> Vec<&str> {
    name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect()
}
