//! Most events of a stream differ from the one before only in their text, so the rest of them need not be parsed.

use std::ops::Range;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// An event that brought only text, and the places at which another such event may differ from it.
#[derive(Default)]
pub(super) struct TextPattern {
    event: String,
    /// In order. Empty if there is no pattern.
    gaps: Vec<(Range<usize>, Gap)>,
}

enum Gap {
    Text,
    /// A value that changes and is never read, such as OpenAI's random `obfuscation`.
    Ignored,
}

impl TextPattern {
    /// `text` and `ignored` must be slices of `event`.
    pub(super) fn learn(&mut self, event: &str, text: &RawValue, ignored: &[Option<&RawValue>]) {
        event.clone_into(&mut self.event);
        self.forget();
        self.gaps.push((place(event, text), Gap::Text));
        self.gaps.extend(ignored.iter().flatten().map(|value| (place(event, value), Gap::Ignored)));
        self.gaps.sort_by_key(|(place, _)| place.start);
    }

    pub(super) fn forget(&mut self) {
        self.gaps.clear();
    }

    /// The text of `event`, if that is all that is new in it.
    pub(super) fn text_of(&self, mut event: &str) -> Option<String> {
        let (mut text, mut compared) = (None, 0);
        for (place, gap) in &self.gaps {
            event = event.strip_prefix(&self.event[compared..place.start])?;
            match gap {
                Gap::Text => text = Some(take_value(&mut event)?),
                Gap::Ignored => _ = take_value::<IgnoredAny>(&mut event)?,
            }
            compared = place.end;
        }
        text.filter(|_| *event == self.event[compared..])
    }
}

/// Where `value` is in `event`, of which it must be a slice.
pub(super) fn place(event: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - event.as_ptr().addr();
    start..start + value.get().len()
}

/// Takes one value off the start of `json`.
fn take_value<'a, T: Deserialize<'a>>(json: &mut &'a str) -> Option<T> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter();
    let value = values.next()?.ok()?;
    *json = &json[values.byte_offset()..];
    Some(value)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn an_event_matches_only_if_all_but_its_gaps_are_the_same() {
        let first = r#"{"n":9,"id":"a","text":"Hi","pad":"x"}"#;
        let fields: HashMap<&str, &RawValue> = serde_json::from_str(first).unwrap();
        let mut pattern = TextPattern::default();
        assert_eq!(pattern.text_of(first), None);
        pattern.learn(first, fields["text"], &[Some(fields["pad"]), None, Some(fields["n"])]);

        for (event, text) in [
            (r#"{"n":10,"id":"a","text":"\"é\u00e9\",","pad":"\"}"}"#, Some("\"éé\",")),
            (r#"{"n":10,"id":"a","text":"","pad":null}"#, Some("")),
            (r#"{"n":10,"id":"b","text":"Hi","pad":"x"}"#, None),
            (r#"{"n":10,"id":"a","text":7,"pad":"x"}"#, None),
            (r#"{"n":10,"id":"a","text":"Hi","more":"!","pad":"x"}"#, None),
            (r#"{"n":10,"id":"a","text":"Hi","pad":"x","error":{}}"#, None),
            (r#"{"n":10,"id":"a","text":"Hi","pad":"x""#, None),
            (r#"{"n":,"id":"a","text":"Hi","pad":"x"}"#, None),
        ] {
            assert_eq!(pattern.text_of(event).as_deref(), text, "{event}");
        }
    }
}
