//! The history in a request. As one tree it would outgrow the processor's cache, so each item is written as it comes.

use super::Node;
use crate::json::Json;

/// A JSON array that can only be added to.
#[derive(Clone, Debug, Default)]
pub struct List<'a> {
    /// The items, with commas between them.
    text: Vec<u8>,
    /// The long values that are left out of `text`, each with the offset at which it goes.
    splices: Vec<(usize, &'a Json)>,
}

impl<'a> List<'a> {
    pub(crate) fn push(&mut self, item: Node<'a>) {
        if !self.text.is_empty() || !self.splices.is_empty() {
            self.text.push(b',');
        }
        item.write(&mut self.text, &mut |json, text| self.splices.push((text.len(), json)));
    }

    pub(super) fn write(&self, out: &mut Vec<u8>, long: &mut impl FnMut(&'a Json, &mut Vec<u8>)) {
        out.reserve(self.text.len() + 2);
        out.push(b'[');
        let mut written = 0;
        for &(at, json) in &self.splices {
            out.extend_from_slice(&self.text[written..at]);
            long(json, out);
            written = at;
        }
        out.extend_from_slice(&self.text[written..]);
        out.push(b']');
    }
}

impl<'a> Extend<Node<'a>> for List<'a> {
    fn extend<I: IntoIterator<Item = Node<'a>>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<'a> FromIterator<Node<'a>> for List<'a> {
    fn from_iter<I: IntoIterator<Item = Node<'a>>>(items: I) -> Self {
        let mut list = Self::default();
        list.extend(items);
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{object, request_body::LONG};

    #[test]
    fn it_is_written_as_an_array_is() {
        let long = Json::string(&"x".repeat(LONG));
        let items = [Node::from(&long), Node::from(&long), object! {"text": &long, "n": 1}, "short".into()];
        for count in 0..=items.len() {
            let items = &items[..count];
            let list = object! {"input": List::from_iter(items.to_vec()), "after": &long};
            let array = object! {"input": items.to_vec(), "after": &long};
            assert_eq!(list.to_request_body().to_bytes(), array.to_bytes());
            assert_eq!(list.into_owned().to_json(), array.to_json());
        }
    }
}
