//! Writes a schema in the keywords that Ollama passes on.

use crate::{
    json::{Json, Node},
    wire::{
        Function,
        schema::{self, is_among},
    },
};

/// Ollama drops any other keyword of a function's input before the model sees it. A title is no loss.
const IN_FUNCTIONS: &str = "$defs anyOf enum items properties required title type";

/// What it can turn into a grammar.
const IN_FORMAT: &str = "$defs $ref additionalProperties anyOf enum exclusiveMaximum exclusiveMinimum format items \
    maxItems maxLength maximum minItems minLength minimum prefixItems properties required title type";

pub(super) fn declare(function: &Function) -> Function {
    let mut input = Node::from(schema::edited(&schema::inlined(&function.input), |schema| {
        schema::limit_to(schema, |key, value| {
            is_among(key, IN_FUNCTIONS) || key == "additionalProperties" && value.is_boolean()
        });
    }));
    // The root's description is dropped too.
    let description = match input.take("description") {
        Some(more) => format!("{}\n\n{}", function.description, more.to_json().to_text()).trim_start().into(),
        None => function.description.clone(),
    };
    Function { description, input: input.to_json(), ..function.clone() }
}

pub(super) fn format(schema: &Json) -> Json {
    // A pattern that is not anchored, or has a class such as `\d`, fails the request.
    let is_plain = |it: &str| it.starts_with('^') && it.ends_with('$') && !it.contains('\\') && !it.contains("(?");
    schema::edited(schema, |schema| {
        schema::limit_to(schema, |key, value| {
            is_among(key, IN_FORMAT) || key == "pattern" && value.as_str().is_some_and(is_plain)
        });
    })
}
