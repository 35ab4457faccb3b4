//! The prompt, with `{column}` where a row's value goes.

use std::borrow::Cow;

use crate::{
    error::{Error, Result},
    json::Json,
    message::Attachment,
    text::clip,
};

pub(super) struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Column(String),
}

impl Template {
    pub(super) fn parse(mut rest: &str) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('{') {
            pieces.push(Piece::Text(text.into()));
            let escaped = after.strip_prefix('{').and_then(name_at_start);
            let escaped = escaped.and_then(|(name, after)| Some((name, after.strip_prefix('}')?)));
            let (piece, after) = match (escaped, name_at_start(after)) {
                (Some((name, after)), _) => (Piece::Text(format!("{{{name}}}")), after),
                (None, Some((name, after))) => (Piece::Column(name.trim().into()), after),
                (None, None) => (Piece::Text("{".into()), after),
            };
            pieces.push(piece);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        let template = Self(pieces);
        if template.columns().next().is_none() {
            return Err(Error::usage(
                "the prompt is the same for every row: put a column's name in it, in single braces, such as {company}",
            ));
        }
        Ok(template)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| if let Piece::Column(name) = piece { Some(&**name) } else { None })
    }

    /// The prompt for a row, or why it has none.
    pub(super) fn fill(&self, fields: &[(Cow<'_, str>, Json)]) -> Result<String, String> {
        let (mut prompt, mut has_value) = (String::new(), false);
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => prompt += text,
                Piece::Column(column) => {
                    let exact = fields.iter().find(|(name, _)| name == column);
                    let field = exact.or_else(|| fields.iter().find(|(name, _)| is_same_name(name, column)));
                    let (_, value) = field.ok_or_else(|| format!("the row has no `{column}`"))?;
                    let value = if *value == Json::null() { "".into() } else { value.to_text() };
                    has_value |= !value.trim().is_empty();
                    prompt += &value.trim().replace("\r\n", "\n");
                }
            }
            if prompt.len() > Attachment::MAX_BYTES {
                return Err(format!("the prompt is larger than the limit of {} MiB", Attachment::MAX_BYTES >> 20));
            }
        }
        if !has_value {
            return Err(format!("the row's `{}` is empty", self.columns().next().unwrap_or_default()));
        }
        Ok(prompt)
    }

    /// Fails if the template names a column that is not among those of the file.
    pub(super) fn check(&self, columns: &[String]) -> Result<(), String> {
        let is_absent = |wanted: &&str| !columns.iter().any(|name| is_same_name(name, wanted));
        let Some(absent) = self.columns().find(is_absent) else { return Ok(()) };
        let known = columns.join("`, `");
        let advice = match absent {
            "prompt" => "Name a column `prompt`, or give a prompt that names others, such as \"Who leads {company}?\"",
            _ => "In the prompt, {name} stands for a column, and {{name}} for the text {name}",
        };
        Err(format!("it has no column `{}`, only `{}`. {advice}", clip(absent, 80), clip(&known, 300)))
    }
}

/// Case and the spaces around a name do not matter.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// The name before the next closing brace, and what follows that brace. JSON and blocks of code are no names.
fn name_at_start(text: &str) -> Option<(&str, &str)> {
    let (name, after) = text.split_at(text.find(['{', '}', '"', '\n'])?);
    Some((name, after.strip_prefix('}')?)).filter(|_| !name.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_in_single_braces_is_a_column() {
        let fields = [("Company name".into(), Json::string(" {n} ")), ("n".into(), "1.10".parse().unwrap())];
        for (template, prompt) in [
            ("Who leads {company name}? {n}{ n }", "Who leads {n}? 1.101.10"),
            (r#"{n} as {"a": {"b": {n}}} {} {{n}} {"#, r#"1.10 as {"a": {"b": 1.10}} {} {n} {"#),
        ] {
            assert_eq!(Template::parse(template).unwrap().fill(&fields).unwrap(), prompt);
        }
        assert!(Template::parse("Who leads {{company}}?").is_err());
    }
}
