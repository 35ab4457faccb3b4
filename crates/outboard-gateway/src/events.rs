//! Server-sent events on their way to a client.

use bytes::Bytes;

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

    fn begin(&mut self, name: &str) {
        self.count += 1;
        if !name.is_empty() {
            [b"event: ", name.as_bytes(), b"\n"].iter().for_each(|piece| self.bytes.extend_from_slice(piece));
        }
        self.bytes.extend_from_slice(b"data: ");
    }
}
