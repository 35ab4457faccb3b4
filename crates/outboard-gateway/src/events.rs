//! Server-sent events on their way to a client.

use bytes::Bytes;
use outboard::Json;

use crate::json::Node;

#[derive(Default)]
pub(crate) struct Events {
    bytes: Vec<u8>,
    /// How many have been written.
    pub(crate) count: u64,
}

impl Events {
    /// An event that has its name as its `type` too.
    pub(crate) fn typed(&mut self, name: &'static str, mut fields: Node<'_>) {
        if let Some(fields) = fields.fields() {
            fields.insert(0, ("type".into(), name.into()));
        }
        self.begin(name);
        fields.write_to(&mut self.bytes);
        self.bytes.extend_from_slice(b"\n\n");
    }

    pub(crate) fn unnamed(&mut self, data: &Node<'_>) {
        self.begin("");
        data.write_to(&mut self.bytes);
        self.bytes.extend_from_slice(b"\n\n");
    }

    /// A provider's event, or one that is not JSON.
    pub(crate) fn raw(&mut self, name: &str, data: &str) {
        // An event with no name counts as `message`.
        self.begin(if name == "message" { "" } else { name });
        for (index, line) in data.split('\n').enumerate() {
            self.bytes.extend_from_slice(if index == 0 { b"" } else { b"\ndata: " });
            self.bytes.extend_from_slice(line.as_bytes());
        }
        self.bytes.extend_from_slice(b"\n\n");
    }

    /// Clients ignore it, and proxies see that the stream is alive.
    pub(crate) fn comment(&mut self) {
        self.bytes.extend_from_slice(b": keep-alive\n\n");
    }

    pub(crate) fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.bytes).into()
    }

    /// Takes back the data of the events that have not been sent. What is not JSON is dropped.
    pub(crate) fn take_data(&mut self) -> Vec<Json> {
        let data = |event: &str| String::from_iter(event.split('\n').filter_map(|line| line.strip_prefix("data: ")));
        String::from_utf8_lossy(&self.take()).split("\n\n").filter_map(|event| data(event).parse().ok()).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    fn begin(&mut self, name: &str) {
        self.count += 1;
        if !name.is_empty() {
            [b"event: ", name.as_bytes(), b"\n"].iter().for_each(|piece| self.bytes.extend_from_slice(piece));
        }
        self.bytes.extend_from_slice(b"data: ");
    }
}
