//! Checks that each request holds what the conversation holds, and nothing that was taken back.

use std::collections::{HashMap, HashSet};

use outboard::{Event, EventKind};

use super::{
    attempts::Attempt,
    checks::{Verdict, ensure},
    user::{Outcome, image_marker},
};

const PNG_IN_BASE64: &str = "iVBOR";

/// A message, an image or a result, by a text that only it has.
struct Content {
    text: String,
    turn: u64,
    seq: u64,
    /// The event that took it back.
    undone_at: u64,
}

impl Content {
    fn is_due(&self, attempt: &Attempt<'_>) -> bool {
        (self.seq..self.undone_at).contains(&attempt.seq)
    }
}

/// A model's first request in a step lacks only what a request that it accepted lacked too, in any of the sessions.
pub(super) fn requests_hold_the_conversation(outcome: &Outcome, attempts: &[Attempt<'_>]) -> Verdict {
    let contents: HashMap<_, _> = outcome.sessions.iter().map(|it| (&*it.info.id, contents(&it.log))).collect();
    let (mut lost, mut refused, mut is_first) = (HashMap::<_, HashSet<&str>>::new(), HashSet::new(), true);
    let (mut summarised, mut answered) = (HashSet::<&str>::new(), Vec::<&Attempt<'_>>::new());
    for attempt in attempts {
        if let Some(served) = attempt.served {
            let (request, contents) = (served.request.raw(), &contents[attempt.session]);
            let due = || contents.iter().filter(|content| content.is_due(attempt));
            let is_due = |text: &str| due().any(|content| content.text == text);
            let undone =
                contents.iter().find(|it| it.seq < attempt.seq && !is_due(&it.text) && request.contains(&it.text));
            undone.iter().try_for_each(|it| Err(format!("{:?} was sent after it was taken back", it.text)))?;

            let lost = lost.entry((&attempt.started.provider, &attempt.started.model)).or_default();
            // A model may build on the summary of another.
            lost.extend(summarised.iter().filter(|_| request.contains("<conversation_summary>")));
            if attempt.started.for_summary {
                // What a summary was made of may be missing from now on, and an image is never in one.
                let read = due().map(|it| &*it.text).filter(|it| request.contains(it) || it.starts_with(PNG_IN_BASE64));
                let read = Vec::from_iter(read.filter(|_| attempt.is_accepted()));
                lost.extend(&read);
                summarised.extend(read);
                continue;
            }
            let is_blind = request.contains("this model cannot read it");
            let is_excused = |text: &&str| refused.contains(text) || is_blind && text.starts_with(PNG_IN_BASE64);
            let missing = due().map(|it| &*it.text).filter(|text| !request.contains(text) && !is_excused(text));
            let missing: Vec<_> = missing.filter(|text| !lost.contains(text)).collect();
            let may_lack = !is_first || served.agent.may_shorten;
            let place = (attempt.session, attempt.seq);
            ensure!(may_lack || missing.is_empty(), "the request of event {place:?} lacks {missing:?}");
            if served.is_policy_refusal && matches!(attempt.end, Some(EventKind::RequestCompleted(_))) {
                refused.extend(contents.iter().filter(|it| it.turn == attempt.turn).map(|it| &*it.text));
            }
            if served.is_policy_refusal {
                // So may all that came since the last answer which has not been taken back.
                let stands = |it: &&&Attempt<'_>| it.session == attempt.session && due().any(|due| due.turn == it.turn);
                let since = answered.iter().rfind(stands).map_or(0, |answer| answer.seq);
                refused.extend(due().filter(|it| it.seq > since).map(|it| &*it.text));
            } else if attempt.is_accepted() {
                answered.push(attempt);
            }
            lost.extend(missing.into_iter().filter(|_| attempt.is_accepted()));
        }
        is_first = if attempt.started.for_summary { is_first } else { !attempt.is_repeated() };
    }
    Ok(())
}

fn contents(log: &[Event]) -> Vec<Content> {
    let mut contents = Vec::<Content>::new();
    for event in log {
        let (turn, seq) = (event.turn, event.seq.unwrap());
        let texts = match &event.kind {
            EventKind::UserMessage(message) => {
                let images = message.files.iter().filter_map(|it| Some(image_marker(it.name.strip_suffix(".png")?)));
                images.chain(message.text.split_inclusive('.').next().map(str::to_owned)).collect()
            }
            EventKind::CallCompleted(call) if call.output.to_text().starts_with("Shipped") => {
                vec![call.output.to_text().into_owned()]
            }
            EventKind::TurnUndone(_) => {
                contents.iter_mut().filter(|it| it.turn == turn).for_each(|it| it.undone_at = seq);
                continue;
            }
            _ => continue,
        };
        contents.extend(texts.into_iter().map(|text| Content { text, turn, seq, undone_at: u64::MAX }));
    }
    contents
}
