//! An input: four bytes of choices, then a response's body.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use bytes::Bytes;
use outboard_testkit::Wire;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Stream,
    Plain,
    /// On Bedrock, lines of `TYPE PAYLOAD` to put in frames: a mutated frame would never get past its checksum.
    Unframed,
}

pub struct Case<'a> {
    pub form: Form,
    /// Seeds the sizes of the chunks.
    pub split: u8,
    /// Which of the wire's vendors answers.
    pub first: u8,
    /// Which vendor gets the next turn. Past the end of the list, it is the same one.
    pub next: u8,
    pub body: &'a [u8],
}

impl<'a> Case<'a> {
    pub(crate) fn read(input: &'a [u8]) -> Option<Self> {
        let (&[form, split, first, next], body) = input.split_first_chunk()?;
        let form = [Form::Stream, Form::Plain, Form::Unframed][usize::from(form % 3)];
        Some(Self { form, split, first, next, body })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [&[self.form as u8, self.split, self.first, self.next], self.body].concat()
    }

    pub(crate) fn response(&self, wire: Wire) -> Bytes {
        match (self.form, wire) {
            (Form::Unframed, Wire::Bedrock) => frame(self.body),
            _ => Bytes::copy_from_slice(self.body),
        }
    }

    /// Chunks of 1 to `split + 1` bytes.
    pub(crate) fn split(&self, mut body: Bytes) -> Vec<Bytes> {
        let sizes = (1..).map(|index: usize| 1 + index * index % (usize::from(self.split) + 1));
        sizes.map_while(|size| (!body.is_empty()).then(|| body.split_to(size.min(body.len())))).collect()
    }
}

fn frame(lines: &[u8]) -> Bytes {
    let mut frames = Vec::new();
    for (kind, payload) in String::from_utf8_lossy(lines).lines().filter_map(|line| line.split_once(' ')) {
        let name = if kind.ends_with("Exception") { ":exception-type" } else { ":event-type" };
        let header = Header::new(name, HeaderValue::String(kind.to_owned().into()));
        if write_message_to(&Message::new(payload.to_owned()).add_header(header), &mut frames).is_err() {
            break;
        }
    }
    frames.into()
}

/// A Bedrock stream as the body of a [`Form::Unframed`] case.
pub fn unframe(mut frames: Bytes) -> Vec<u8> {
    let mut lines = Vec::new();
    while let Ok(message) = read_message_from(&mut frames) {
        let kind = message.headers()[0].value().as_string().expect("the testkit writes the type first");
        lines.extend([kind.as_str().as_bytes(), b" ", message.payload(), b"\n"].concat());
    }
    lines
}
