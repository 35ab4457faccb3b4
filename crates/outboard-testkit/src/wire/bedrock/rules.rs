//! What Converse refuses. Shapes, patterns and lengths come from the service model in `botocore` 1.45.8, also at
//! <https://docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_Converse.html>.

use serde_json::Value;

use super::{MODEL_ERROR, is_claude};
use crate::json::{Json, duplicate, is_identifier, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, reject, require};
use crate::request::Request;
use crate::seal::Seal;
use crate::wire::{claude, schema, search_results};

const FIELDS: &str = "additionalModelRequestFields additionalModelResponseFieldPaths guardrailConfig inferenceConfig \
    messages outputConfig performanceConfig promptVariables requestMetadata serviceTier system toolConfig";

const BLOCKS: &str = "audio cachePoint citationsContent document guardContent image reasoningContent searchResult \
    text toolResult toolUse video";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let (body, model) = (request.body(), request.model());
    let messages = body.list("messages");
    refuse!(
        key = body.unknown_key(FIELDS),
        "unknown-field",
        "Malformed input request: extraneous key [{key}] is not permitted."
    );
    tools(body, model)?;
    settings(body, model)?;
    roles(messages, model)?;
    if is_claude(model) {
        claude_rules(body)?;
    } else {
        require!(
            !search_results::BEDROCK.is_used_in(body),
            "unsupported",
            "This model doesn't support the searchResult content block."
        );
    }
    for (index, message) in messages.iter().enumerate() {
        let content = message.list("content");
        require!(
            !content.is_empty(),
            "empty-content",
            "The content field in the Message object at messages.{index} is empty."
        );
        for (position, sent) in content.iter().enumerate() {
            block(&format!("messages.{index}.content.{position}"), sent, model, ledger)?;
        }
        let has = |kind| content.iter().any(|block| block.has(kind));
        require!(
            !has("document") || has("text"),
            "missing-field",
            "A text block must be included when using documents."
        );
        require!(
            !(has("toolResult") && has("text") && (model.contains("llama") || model.contains("writer"))),
            "unsupported",
            "Conversation blocks and tool result blocks cannot be provided in the same turn."
        );
    }
    pairs(messages)?;
    signatures(request, ledger)
}

fn settings(body: &Value, model: &str) -> Verdict {
    let (config, choice) = (&body["inferenceConfig"], &body["toolConfig"]["toolChoice"]);
    refuse!(
        key = config.unknown_key("maxTokens stopSequences temperature topP"),
        "unknown-field",
        "Malformed input request: extraneous key [inferenceConfig.{key}] is not permitted."
    );
    require!(
        config["temperature"].as_f64() <= Some(1.0),
        "invalid-value",
        "Value at 'inferenceConfig.temperature' failed to satisfy constraint: Member must have value less than or \
         equal to 1"
    );
    let is_forced = choice.has("any") || choice.has("tool");
    require!(
        !is_forced || !model.contains("llama"),
        "unsupported",
        "This model doesn't support the toolConfig.toolChoice.any field."
    );
    if !is_claude(model) {
        return Ok(());
    }
    let sent = claude::Settings {
        temperature: &config["temperature"],
        top_p: &config["topP"],
        stop: config.list("stopSequences"),
        reasoning: &body["additionalModelRequestFields"],
        max_tokens: config["maxTokens"].as_u64(),
        is_forced,
    };
    claude::settings(model, &sent)
}

fn tools(body: &Value, model: &str) -> Verdict {
    let config = &body["toolConfig"];
    if config.is_null() {
        let uses_tools = super::blocks(body).any(|(_, block)| block.has("toolUse") || block.has("toolResult"));
        require!(
            !uses_tools,
            "undeclared-tool",
            "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        );
        return Ok(());
    }
    let tools = config.list("tools");
    require!(
        !tools.is_empty(),
        "invalid-value",
        "Value at 'toolConfig.tools' failed to satisfy constraint: Member must have length greater than or equal to 1"
    );
    let choice = config["toolChoice"].unknown_key("auto any tool");
    refuse!(
        key = choice,
        "unknown-field",
        "Malformed input request: extraneous key [toolConfig.toolChoice.{key}] is not permitted."
    );
    for (index, tool) in tools.iter().enumerate() {
        let at = format!("toolConfig.tools.{index}");
        require!(
            tool.keys().count() == 1 && tool.unknown_key("toolSpec systemTool cachePoint").is_none(),
            "unknown-field",
            "The Tool object at {at} must set one of the following keys: toolSpec, systemTool, cachePoint."
        );
        // <https://docs.aws.amazon.com/nova/latest/userguide/grounding.html>
        require!(
            !(tool.has("systemTool") && is_claude(model)),
            "unsupported",
            "This model doesn't support the systemTool field."
        );
        let Some(spec) = tool.get("toolSpec") else { continue };
        name(&at, spec.str("name"))?;
        require!(
            spec["description"] != "",
            "invalid-value",
            "Value at '{at}.toolSpec.description' failed to satisfy constraint: Member must have length greater than \
             or equal to 1"
        );
        require!(
            spec["inputSchema"]["json"].kind() == "object",
            "invalid-schema",
            "The value at {at}.toolSpec.inputSchema.json.type must be one of the following: object."
        );
    }
    let twice = duplicate(tools.iter().map(|tool| tool["toolSpec"].str("name")));
    refuse!(name = twice, "duplicate-tool", "The tool {name} is already defined at toolConfig.tools.");
    Ok(())
}

/// What Claude itself refuses, as on its own API.
fn claude_rules(body: &Value) -> Verdict {
    let (tools, blocks) = (body["toolConfig"].list("tools"), || super::blocks(body).map(|(_, block)| block));
    for spec in tools.iter().filter_map(|tool| tool.get("toolSpec")) {
        let flaw = schema::claude_input(&spec["inputSchema"]["json"], spec["strict"] == true);
        refuse!(flaw = flaw, "invalid-schema", "{MODEL_ERROR} {flaw}");
    }
    let format = body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"].as_str();
    let flaw = format.and_then(|text| schema::claude_strict(&serde_json::from_str(text).unwrap_or_default()));
    refuse!(flaw = flaw, "invalid-schema", "{MODEL_ERROR} output_config.format.schema: {flaw}");

    let documents = blocks().filter_map(|block| block.get("document"));
    let (cited, uncited): (Vec<_>, Vec<_>) = documents.partition(|document| document["citations"]["enabled"] == true);
    // <https://github.com/boto/boto3/issues/4726>
    require!(
        cited.iter().all(|document| is_one_of(document.str("format"), "pdf txt")),
        "unsupported",
        "Unsupported document format. Only txt and pdf formats are supported when citations are enabled"
    );
    require!(
        cited.is_empty() || uncited.is_empty(),
        "unsupported",
        "{MODEL_ERROR} Citations must be either enabled or disabled on all `document` blocks."
    );
    require!(
        cited.is_empty() || format.is_none(),
        "unsupported",
        "{MODEL_ERROR} Citations cannot be enabled when output format is set."
    );
    let context = search_results::Context { has_hosted_search: false, has_output_format: format.is_some() };
    search_results::BEDROCK.check(body, &context)?;
    claude::cache_marks(tools.iter().chain(body.list("system")).chain(blocks()).map(|block| &block["cachePoint"]))
}

fn name(at: &str, name: &str) -> Verdict {
    require!(
        is_identifier(name, "_-", 64),
        "invalid-name",
        "Value at '{at}.name' failed to satisfy constraint: Member must satisfy regular expression pattern: \
         [a-zA-Z0-9_-]+"
    );
    Ok(())
}

fn roles(messages: &[Value], model: &str) -> Verdict {
    require!(
        messages.first().is_some_and(|first| first.role() == "user"),
        "invalid-role",
        "A conversation must start with a user message."
    );
    let alternates =
        messages.iter().zip(["user", "assistant"].iter().cycle()).all(|(message, role)| message.role() == *role);
    require!(alternates, "invalid-role", "A conversation must alternate between user and assistant roles.");
    let takes_prefill = !is_claude(model) || claude::takes_prefill(model);
    require!(messages.len() % 2 == 1 || takes_prefill, "ends-on-assistant", "{MODEL_ERROR} {}", claude::NO_PREFILL);
    Ok(())
}

fn block(at: &str, block: &Value, model: &str, ledger: &Ledger) -> Verdict {
    require!(
        block.keys().count() == 1 && ledger.unknown_key(block, BLOCKS).is_none(),
        "unknown-block",
        "The ContentBlock object at {at} must set one of the following keys: {BLOCKS}."
    );
    let (call, result) = (&block["toolUse"], &block["toolResult"]);
    let mut texts = result.list("content").iter().chain([block]).filter_map(|part| part["text"].as_str());
    require!(
        texts.all(|text| !text.trim().is_empty()),
        "empty-content",
        "The text field in the ContentBlock object at {at} is blank."
    );
    if !call.is_null() {
        let unknown = ledger.unknown_key(call, "toolUseId name input type");
        refuse!(
            key = unknown,
            "unknown-field",
            "Malformed input request: extraneous key [{at}.toolUse.{key}] is not permitted."
        );
        name(&format!("{at}.toolUse"), call.str("name"))?;
        require!(
            call["input"].is_object(),
            "invalid-value",
            "The format of the value at {at}.toolUse.input is invalid. Provide a json object for the field and try \
             again."
        );
        let id = call.str("toolUseId");
        let valid = match model {
            _ if model.contains("mistral") => id.len() == 9 && is_identifier(id, "", 9),
            _ => is_identifier(id, if is_claude(model) { "_-" } else { "_.:-" }, 64),
        };
        require!(
            valid,
            "foreign-id",
            "Value '{id}' at '{at}.toolUse.toolUseId' failed to satisfy constraint: Member must satisfy regular \
             expression pattern"
        );
    }
    require!(
        result.is_null() || !result.list("content").is_empty(),
        "empty-content",
        "The content field at {at}.toolResult cannot be empty."
    );
    require!(
        !(result.has("status") && model.contains("writer")),
        "unsupported",
        "This model doesn't support the status field."
    );
    if let Some(name) = block["document"]["name"].as_str() {
        // Underscores pass, whatever the message says.
        require!(
            is_identifier(name, " _-()[]", 200) && !name.contains("  "),
            "invalid-name",
            "The document file name can only contain alphanumeric characters, whitespace characters, hyphens, \
             parentheses, and square brackets. The name can't contain more than one consecutive whitespace character."
        );
    }
    let format = block["image"]["format"].as_str().filter(|format| !is_one_of(format, "png jpeg gif webp"));
    refuse!(
        format = format,
        "invalid-value",
        "Value '{format}' at '{at}.image.format' failed to satisfy constraint: Member must satisfy enum value set: \
         [gif, jpeg, png, webp]"
    );
    Ok(())
}

/// <https://docs.aws.amazon.com/bedrock/latest/userguide/tool-use-inference-call.html>. A hosted call is answered in
/// its own message, and any other in the next.
fn pairs(messages: &[Value]) -> Verdict {
    let ids =
        messages.iter().flat_map(|message| message.list("content")).map(|block| block["toolUse"].str("toolUseId"));
    refuse!(id = duplicate(ids), "duplicate-id", "The toolUse blocks at messages contain duplicate Ids: {id}");
    let mut waiting: Vec<&str> = Vec::new();
    for (index, message) in messages.iter().chain([&Value::Null]).enumerate() {
        let mut next = Vec::new();
        for block in message.list("content") {
            if let Some(call) = block.get("toolUse") {
                if call.kind() == "server_tool_use" { &mut waiting } else { &mut next }.push(call.str("toolUseId"));
            } else if let Some(result) = block.get("toolResult") {
                let Some(call) = waiting.iter().position(|id| *id == result.str("toolUseId")) else {
                    reject!(
                        "orphan-result",
                        "The number of toolResult blocks at messages.{index}.content exceeds the number of toolUse \
                         blocks of previous turn."
                    );
                };
                waiting.remove(call);
            }
        }
        require!(
            waiting.is_empty(),
            "unanswered-call",
            "Expected toolResult blocks at messages.{index}.content for the following Ids: {}",
            waiting.join(", ")
        );
        waiting = next;
    }
    Ok(())
}

/// Reasoning goes back unchanged, to the vendor that wrote it. Claude binds it as on its own API.
fn signatures(request: &Request, ledger: &Ledger) -> Verdict {
    let (body, model) = (request.body(), request.model());
    let bound = is_claude(model) && claude::binds_thinking(model);
    let mut binding = super::opening_binding(body);
    for (role, block) in super::blocks(body) {
        let reasoning = &block["reasoningContent"]["reasoningText"];
        if reasoning.has("signature") || (reasoning.is_object() && is_claude(model)) {
            match Seal::verify(request, ledger, reasoning.str("signature"), (reasoning.str("text"), is_claude(model))) {
                Ok(seal) => {
                    let in_place = !bound || seal.is_none_or(|seal| binding.accepts(seal.binding));
                    require!(in_place, "changed-prefix", "{MODEL_ERROR} {}", claude::BOUND_ELSEWHERE);
                }
                Err(flaw) => reject!(flaw.rule(), "{MODEL_ERROR} Invalid `signature` in `thinking` block"),
            }
        }
        super::bind(&mut binding, role, block);
    }
    Ok(())
}
