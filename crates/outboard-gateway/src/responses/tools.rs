//! Reads the tools of a request, and the choice among them.

use crate::{
    json::{Field, Object},
    openai::request::{read_function, read_mode},
    problem::Result,
    request::{Choice, Form, Function, Request},
};

/// The function that stands for a search among the client's tools.
pub(super) const TOOL_SEARCH: &str = "tool_search";

pub(super) fn read<'a>(body: &Object<'a>, request: &mut Request<'a>) -> Result<()> {
    read_list(body, None, request)?;
    // Codex declares tools in the history too: all of them for some models, and those that a search has found.
    let items = body.get("input").and_then(|input| input.list().ok()).into_iter().flatten();
    for item in items.filter(|item| item.raw().contains(r#""tools":["#)) {
        let item = item.object()?;
        if item.is("type", "additional_tools") || item.is("type", "tool_search_output") {
            read_list(&item, None, request)?;
        }
    }
    body.count("max_tool_calls")?;
    let mut searches = request.tools.hosted.iter_mut().filter(|tool| tool.preset == Some("web_search"));
    match (body.get("max_tool_calls"), searches.next()) {
        (Some(cap), Some(search)) => search.option("maxUses", Some(cap)),
        (Some(_), None) => request.hint("max_tool_calls"),
        (None, _) => {}
    }
    body.get("tool_choice").into_iter().try_for_each(|choice| read_choice(choice, request))
}

fn read_list<'a>(holder: &Object<'a>, namespace: Option<&str>, request: &mut Request<'a>) -> Result<()> {
    for definition in holder.list("tools")? {
        let tool = definition.object()?;
        let function = match &*tool.text("type")? {
            "function" => read_function(&tool, request)?,
            "custom" => {
                let grammar = tool.object("format")?.map(|format| format.string("definition")).transpose()?.flatten();
                Function::custom(&tool.text("name")?, tool.string("description")?, grammar.as_deref())?
            }
            "tool_search" if tool.is("execution", "client") => {
                let function = Function::new(TOOL_SEARCH, tool.string("description")?, tool.get("parameters"))?;
                Function { form: Form::ToolSearch, ..function }
            }
            "namespace" => {
                read_list(&tool, Some(&tool.text("name")?), request)?;
                continue;
            }
            kind => {
                read_hosted(&tool, kind, request)?;
                continue;
            }
        };
        request.tools.add_function(definition, Function { namespace: namespace.map(Into::into), ..function })?;
    }
    Ok(())
}

fn read_hosted<'a>(tool: &Object<'a>, kind: &str, request: &mut Request<'a>) -> Result<()> {
    if kind == "tool_search" {
        // Every tool is declared, so there is nothing to find.
        request.hint("tool_search");
        return Ok(());
    }
    if ["local_shell", "shell", "apply_patch"].contains(&kind) || kind.starts_with("computer") {
        request.cannot_translate(tool.field, "has a schema that only OpenAI's models know: declare it as a function");
    }
    if let Some(files) =
        tool.get("container").and_then(|it| it.object().ok()?.get("file_ids")).filter(|it| it.raw() != "[]")
    {
        request.cannot_translate(files, "are files at OpenAI, which another vendor cannot read");
    }
    for key in ["external_web_access", "search_context_size", "search_content_types"] {
        tool.get(key).filter(|value| value.raw() != "true").iter().for_each(|_| request.hint(&format!("{kind}.{key}")));
    }
    let hosted = request.tools.add_hosted(tool.field, preset(kind))?;
    if let Some(filters) = tool.object("filters")?.filter(|_| hosted.preset.is_some()) {
        hosted.domains("allowedDomains", filters.get("allowed_domains"))?;
        // xAI's word for a block list is `excluded_domains`.
        hosted.domains("blockedDomains", filters.get("blocked_domains").or(filters.get("excluded_domains")))?;
    }
    hosted.location(tool.get("user_location"))
}

fn preset(kind: &str) -> Option<&'static str> {
    kind.starts_with("web_search").then_some("web_search").or((kind == "code_interpreter").then_some("code_execution"))
}

fn read_choice(choice: Field<'_>, request: &mut Request<'_>) -> Result<()> {
    if choice.is_string() {
        request.tools.choice = Some(read_mode(choice)?);
        return Ok(());
    }
    let chosen = choice.object()?;
    let name_of =
        |tool: &Object<'_>| Ok(request.tools.declared_name(tool.string("namespace")?.as_deref(), &tool.text("name")?));
    match &*chosen.text("type")? {
        "function" | "custom" => request.tools.choice = Some(Choice::Function(name_of(&chosen)?)),
        "allowed_tools" => {
            let allowed = chosen.list("tools")?.into_iter().map(Field::object).collect::<Result<Vec<_>>>()?;
            let names =
                allowed.iter().filter(|tool| tool.get("name").is_some()).map(name_of).collect::<Result<Vec<_>>>()?;
            let presets: Vec<_> = allowed.iter().filter_map(|tool| preset(&tool.text("type").ok()?)).collect();
            request.tools.functions.retain(|function| names.contains(&function.declared_name));
            request
                .tools
                .hosted
                .iter_mut()
                .for_each(|tool| tool.is_allowed = tool.preset.is_some_and(|it| presets.contains(&it)));
            request.tools.choice = chosen.get("mode").map(read_mode).transpose()?;
        }
        kind => match preset(kind) {
            Some(preset) => request.tools.choice = Some(Choice::Preset(preset)),
            None => request.cannot_translate(choice, "names a tool that only OpenAI has"),
        },
    }
    Ok(())
}
