//! Reads a document's tree into types that derive `Deserialize`.
//!
//! An error names the key and its place. A key with no value counts as absent, a single value stands for a list of one,
//! and a number may be in quotes.
//!
//! Serde's `flatten` and `untagged` copy their input first, which would lose the places and the digits of embedded
//! JSON. Two naming rules do their work here:
//!
//! - A field whose name starts with `..` is a group of keys from the same table.
//! - An enum with a variant `(table)` is chosen by the value's shape. A table is the first variant that it has a key
//!   for, else `(table)`. Anything else is `(text)`.

use std::{cell::RefCell, fmt, str::FromStr};

use serde::{
    Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, EnumAccess, Expected, MapAccess, SeqAccess, Unexpected, VariantAccess,
        Visitor, value::StrDeserializer,
    },
    forward_to_deserialize_any,
};

use super::{
    field::Field,
    value::{Flaw, Kind, Read},
};

const GROUP: &str = "..";
const TABLE: &str = "(table)";
const TEXT: &str = "(text)";

pub(super) fn read<T: DeserializeOwned>(field: Field<'_>) -> Read<T> {
    Reader::new(field).read(std::marker::PhantomData)
}

#[derive(Debug)]
enum Problem {
    Placed(Flaw),
    /// From Serde, which does not know the place: the rest of a sentence that starts with the key.
    Unplaced(String),
}

impl Problem {
    fn not_one_of(words: &[&str]) -> Self {
        let words: Vec<_> = words.iter().map(|word| format!("`{word}`")).collect();
        Self::Unplaced(format!("must be {}", words.join(" or ")))
    }
}

impl From<Flaw> for Problem {
    fn from(flaw: Flaw) -> Self {
        Self::Placed(flaw)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Placed(Flaw { message, .. }) | Self::Unplaced(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Problem {}

/// Serde's own messages quote the value, and a misplaced one may be a secret.
impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Unplaced(format!("is not valid: {message}"))
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::Unplaced(format!("must be {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, words: &'static [&'static str]) -> Self {
        Self::not_one_of(words)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Unplaced(format!("needs `{key}`"))
    }
}

struct Reader<'a> {
    field: Field<'a>,
    /// For a group: the known keys of its table, to which it adds its own.
    table_keys: Option<&'a RefCell<Vec<&'static str>>>,
    /// The keys that would have made this table another variant, so that a misspelt one is recognised.
    variants: &'static [&'static str],
}

impl<'a> Reader<'a> {
    fn new(field: Field<'a>) -> Self {
        Self { field, table_keys: None, variants: &[] }
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        let field = self.field.clone();
        seed.deserialize(self).map_err(|problem| match problem {
            Problem::Placed(flaw) => flaw,
            Problem::Unplaced(predicate) => field.flaw(predicate),
        })
    }

    fn scalar<T: FromStr>(&self, expected: &str) -> Read<T> {
        let parsed = match &self.field.value.kind {
            Kind::Text(text) | Kind::Literal { json: text, .. } => text.parse().ok(),
            _ => None,
        };
        parsed.ok_or_else(|| self.field.flaw(format_args!("must be {expected}")))
    }

    /// Hands the value to serde_json, with its key order and digits.
    fn as_json<T>(
        &self,
        read: impl FnOnce(&mut serde_json::Deserializer<serde_json::de::IoRead<&[u8]>>) -> serde_json::Result<T>,
    ) -> Result<T, Problem> {
        let json = self.field.value.to_json();
        read(&mut serde_json::Deserializer::from_reader(json.get().as_bytes())).map_err(de::Error::custom)
    }
}

const WHOLE_NUMBER: &str = "a whole number, such as 20, and not negative or huge";

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Problem;

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.field.value.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Literal { .. } => self.as_json(|json| json.deserialize_any(visitor)),
            Kind::Text(text) => visitor.visit_str(text),
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Table(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.scalar("`true` or `false`")?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u32(self.scalar(WHOLE_NUMBER)?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u64(self.scalar(WHOLE_NUMBER)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.scalar("a number, such as 0.5")?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.field.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.field.value.kind {
            Kind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    /// This is how a [`Json`](crate::json::Json) asks for its text.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Problem> {
        self.as_json(|json| json.deserialize_newtype_struct(name, visitor))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Items(self.field.items().into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let entries = self.field.entries()?.into_iter().map(|(key, field)| (key, Reader::new(field)));
        visitor.visit_map(Entries::new(entries.collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.field.entries()?;
        let own_keys = RefCell::default();
        let known = self.table_keys.unwrap_or(&own_keys);
        known.borrow_mut().extend(keys.iter().filter(|key| !key.starts_with(GROUP)));
        let entries = keys.iter().filter_map(|&key| match key.starts_with(GROUP) {
            true => Some((key, Reader { table_keys: Some(known), ..Reader::new(self.field.clone()) })),
            false => Some((key, Reader::new(self.field.get(key)?))),
        });
        let read = visitor.visit_map(Entries::new(entries.collect()));
        // A missing key is often a misspelt one, so that comes first. After a bad value, some groups are still unread.
        if self.table_keys.is_none() && !matches!(read, Err(Problem::Placed(_))) {
            let others: Vec<_> = self.variants.iter().copied().filter(|name| ![TABLE, TEXT].contains(name)).collect();
            self.field.allow(&known.borrow(), &others)?;
        }
        read
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let name = match self.field.value.kind {
            _ if !variants.contains(&TABLE) => self.field.text().map_err(|_| Problem::not_one_of(variants))?,
            Kind::Table(_) => variants.iter().copied().find(|key| self.field.get(key).is_some()).unwrap_or(TABLE),
            _ => TEXT,
        };
        visitor.visit_enum(Variant { name, reader: Reader { variants, ..self } })
    }
}

struct Items<'a>(std::vec::IntoIter<Field<'a>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        Ok(self.0.next().map(|item| Reader::new(item).read(seed)).transpose()?)
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, Reader<'a>)>,
    /// The value of the key that was just read.
    value: Option<Reader<'a>>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<(&'a str, Reader<'a>)>) -> Self {
        Self { rest: entries.into_iter(), value: None }
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = Some(value);
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        Ok(self.value.take().expect("Serde reads a key before its value").read(seed)?)
    }
}

struct Variant<'a> {
    name: &'a str,
    reader: Reader<'a>,
}

impl<'de, 'a> EnumAccess<'de> for Variant<'a> {
    type Error = Problem;
    type Variant = Reader<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Reader<'a>), Problem> {
        Ok((seed.deserialize(StrDeserializer::<Problem>::new(self.name))?, self.reader))
    }
}

impl<'de> VariantAccess<'de> for Reader<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _length: usize, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: &'static [&'static str], visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_struct("", keys, visitor)
    }
}
