//! Makes the provider refuse things that it finds in requests, in words that no client can know.

use std::sync::{Arc, Mutex};

use outboard_testkit::{Reply, Request};

use super::chance::Chance;

const STATUSES: [u16; 7] = [400, 400, 400, 403, 404, 413, 422];

#[derive(Clone)]
pub(super) struct Refusals {
    chance: Chance,
    /// How often a request makes the provider turn against something in it, in percent.
    rate: usize,
    /// In tokens. The client is never told.
    context_size: Option<usize>,
    /// Each message, attachment and tool result so far, by a text that only it has.
    known: Arc<Mutex<Vec<String>>>,
    /// The texts that no request may hold, each with the status that it is refused with.
    banned: Arc<Mutex<Vec<(String, u16)>>>,
}

impl Refusals {
    pub(super) fn draw(chance: &Chance) -> Self {
        let (rate, context_size) = (chance.pick(&[0, 0, 5, 20]), chance.percent(20).then(|| chance.within(1000..3000)));
        Self { chance: chance.clone(), rate, context_size, known: Arc::default(), banned: Arc::default() }
    }

    pub(super) fn learn(&self, text: &str) {
        self.known.lock().unwrap().push(text.into());
    }

    /// Perhaps bans one message, attachment, tool result, upload or container of `request`, for good.
    pub(super) fn perhaps_ban(&self, request: &Request) {
        if !self.chance.percent(self.rate) {
            return;
        }
        let known = self.known.lock().unwrap();
        let ids = request.raw().split('"').filter(|word| is_id(word));
        let held: Vec<_> =
            known.iter().map(String::as_str).filter(|it| request.raw().contains(it)).chain(ids).collect();
        // The newest is the likeliest, as in life.
        let choice = held.last().filter(|_| self.chance.percent(40)).copied();
        if let Some(text) = choice.or_else(|| (!held.is_empty()).then(|| self.chance.pick(&held))) {
            self.chance.count(if is_id(text) {
                "fault: containers and uploads banned"
            } else {
                "fault: content banned"
            });
            self.chance.tell(format_args!("banned: {text}"));
            self.banned.lock().unwrap().push((text.into(), self.chance.pick(&STATUSES)));
        }
    }

    pub(super) fn judge(&self, request: &Request) -> Option<Reply> {
        let banned = self.banned.lock().unwrap();
        let status = banned.iter().find(|(text, _)| request.raw().contains(text)).map(|(_, status)| *status);
        let is_too_long = self.context_size.is_some_and(|size| request.raw().len() / 4 > size);
        let status = status.or_else(|| is_too_long.then(|| self.chance.pick(&STATUSES)))?;
        self.chance.count("fault: refusals in random words");
        let word = || (0..self.chance.within(3..9)).map(|_| char::from(self.chance.within(97..123) as u8));
        Some(Reply::error(status, (0..4).map(|_| String::from_iter(word())).collect::<Vec<_>>().join(" ")))
    }
}

fn is_id(word: &str) -> bool {
    let number = ["container_", "cntr_", "file_", "file-"].iter().find_map(|prefix| word.strip_prefix(prefix));
    number.is_some_and(|number| number.len() == 6 && number.bytes().all(|byte| byte.is_ascii_digit()))
}
