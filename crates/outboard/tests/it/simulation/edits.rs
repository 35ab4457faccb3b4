//! Draws what a user does to an exported conversation before importing it.

use outboard::{Conversation, Part};

use super::chance::Chance;

pub(super) fn edited(mut conversation: Conversation, chance: &Chance) -> Conversation {
    let messages = &mut conversation.messages;
    for _ in 0..chance.pick(&[0, 0, 1, 1, 3]) {
        if messages.is_empty() {
            break;
        }
        chance.count("edits of an exported message");
        let index = chance.within(0..messages.len());
        let message = &mut messages[index];
        match chance.within(0..6) {
            0 => drop(messages.remove(index)),
            1 => messages.truncate(index + 1),
            2 => message.provider_data = None,
            3 if !message.parts.is_empty() => drop(message.parts.remove(chance.within(0..message.parts.len()))),
            _ => message.parts.iter_mut().for_each(|part| {
                if let Part::Text(text) = part {
                    text.text.push_str(" Edited.");
                }
            }),
        }
    }
    conversation
}
