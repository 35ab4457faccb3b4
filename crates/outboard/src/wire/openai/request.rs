//! What requests on both wires have in common: schemas, and the names that a function may not have.

use crate::{
    json::{Json, Node, object},
    wire::{
        Function,
        cache::is_claude,
        schema::{self, StrictMode, Tree, is_among},
    },
};

/// Grok's own tools, and those that they bring with them. A function of such a name is refused, or never called:
/// "The function name tool_search is reserved", "Duplicate tool names: view_image".
const GROKS_TOOLS: &str = "browse_page code_execution code_interpreter collections_search file_search search_images \
    tool_search view_image view_x_video web_search web_search_with_snippets x_keyword_search x_search \
    x_semantic_search x_thread_fetch x_user_search";

/// Whether `model` keeps `name` for a tool of its own, whichever host serves it.
pub(in crate::wire) fn reserves(model: &str, name: &str) -> bool {
    // "The function name 'python' is reserved for use by this model"
    model.contains("grok") && is_among(name, GROKS_TOOLS) || model.contains("gpt-") && name == "python"
}

pub(in crate::wire) fn declare(model: &str, function: &Function) -> Function {
    // "object schema missing properties"
    let mut input = Node::from(&function.input);
    input.entry("properties").merge(object! {});
    let function = Function { input: input.to_json(), ..function.clone() };
    if is_claude(model) { function.for_claude() } else { function.strict_if_asked(&StrictMode::OPENAI) }
}

/// The fields of a `json_schema` format, which only an object can have.
///
/// What strict mode cannot say goes as guidance. Claude has no such mode, so a gateway cannot pass that on.
pub(in crate::wire) fn json_schema(model: &str, schema: &Json) -> Option<Node<'static>> {
    let strict = if is_claude(model) { StrictMode::CLAUDE } else { StrictMode::OPENAI }.form_of(schema);
    let is_strict = strict.is_some();
    let schema = strict.or_else(|| {
        let is_taken = !is_claude(model) && schema::has_object_root(&mut Tree::from(schema.clone()));
        is_taken.then(|| schema::edited(schema, schema::fill_items))
    })?;
    Some(object! {"name": "answer", "strict": is_strict, "schema": schema})
}
