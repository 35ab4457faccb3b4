//! Finds the way through JSON that is known to be valid. A parser would check every string again, byte by byte.

use std::borrow::Cow;

/// The items of an array.
pub fn items(array: &str) -> Option<impl Iterator<Item = &str>> {
    array.strip_prefix('[').map(values)
}

/// The keys and values of an object, in their order.
pub fn fields(object: &str) -> Option<impl Iterator<Item = (Cow<'_, str>, &str)>> {
    let mut values = values(object.strip_prefix('{')?);
    Some(std::iter::from_fn(move || Some((text(values.next()?).unwrap_or_default(), values.next()?))))
}

/// The content of a string.
pub fn text(string: &str) -> Option<Cow<'_, str>> {
    let content = string.strip_prefix('"')?.strip_suffix('"')?;
    if content.contains('\\') { serde_json::from_str(string).ok().map(Cow::Owned) } else { Some(content.into()) }
}

/// Each key or value up to the bracket that closes their level.
fn values(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = rest.bytes().position(|byte| !is_separator(byte))?;
        let (value, after) = rest[start..].split_at(end_of_value(&rest.as_bytes()[start..]));
        rest = after;
        (!value.is_empty()).then_some(value)
    })
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':') || byte.is_ascii_whitespace()
}

fn end_of_value(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => at = end_of_string(bytes, at + 1),
            b'{' | b'[' => (at, depth) = (at + 1, depth + 1),
            b'}' | b']' if depth > 0 => (at, depth) = (at + 1, depth - 1),
            _ if depth == 0 && (matches!(byte, b'}' | b']') || is_separator(byte)) => break,
            _ => at += 1,
        }
    }
    at
}

/// The offset after the closing quote of the string whose content starts at `at`.
pub fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use super::*;

    const AWKWARD: &str = r#"[\]\[{}",:\\ \né😀a]{0,6}"#;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), any::<i32>().prop_map(Value::from), AWKWARD.prop_map(Value::from)];
        leaf.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((AWKWARD, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    fn rebuilt(json: &str) -> Value {
        let array = items(json).map(|items| items.map(rebuilt).collect());
        let object = || Some(fields(json)?.map(|(key, value)| (key, rebuilt(value))).collect());
        array.or_else(object).or_else(|| Some(text(json)?.into())).unwrap_or_else(|| json.parse().unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_finds_what_a_parser_does(value in any_json()) {
            prop_assert_eq!(&rebuilt(&value.to_string()), &value);
            prop_assert_eq!(&rebuilt(&format!("{value:#}")), &value);
        }
    }
}
