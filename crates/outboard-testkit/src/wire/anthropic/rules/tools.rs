//! Tool declarations. Hosted types and options that the fake does not know pass, since vendors keep adding them.

use serde_json::Value;

use super::has_beta;
use crate::json::{Json, duplicate, is_identifier};
use crate::rejection::{Verdict, refuse, require};
use crate::request::Request;
use crate::wire::anthropic::is_function;
use crate::wire::schema;

const FUNCTION_FIELDS: &str = "allowed_callers cache_control defer_loading description eager_input_streaming \
    input_examples input_schema name strict type";

pub(super) fn check(request: &Request) -> Verdict {
    let body = request.body();
    let tools = body.list("tools");
    for (index, tool) in tools.iter().enumerate() {
        if is_function(tool) { function(index, tool) } else { hosted(request, index, tool) }?;
    }
    // `agents-and-tools/tool-use/define-tools`
    require!(
        duplicate(tools.iter().map(|tool| tool.str("name"))).is_none(),
        "duplicate-tool",
        "tools: Tool names must be unique."
    );
    // `agents-and-tools/tool-use/tool-search-tool`
    let all_deferred = !tools.is_empty() && tools.iter().all(|tool| tool["defer_loading"] == true);
    require!(!all_deferred, "invalid-tool", "At least one tool must have defer_loading=false.");
    // `build-with-claude/structured-outputs`
    let strict = tools.iter().filter(|tool| tool["strict"] == true).count();
    require!(
        strict <= 20,
        "invalid-tool",
        "Too many strict tools ({strict}). The maximum number of strict tools supported is 20."
    );
    let format = body["output_config"]["format"].get("schema");
    refuse!(flaw = format.and_then(schema::claude_strict), "invalid-schema", "output_config.format.schema: {flaw}");
    // `agents-and-tools/tool-use/server-tools`
    let old_code = tools.iter().find(|tool| date(tool, "code_execution_").is_some_and(|date| date < "20260120"));
    refuse!(
        tool = old_code.filter(|_| tools.iter().any(is_sandboxed_web_tool)),
        "invalid-tool",
        "Auto-injecting tools would conflict with existing tool '{}'.",
        tool.kind()
    );
    let is_injected = |tool: &&Value| is_function(tool) && tool.str("name") == "code_execution";
    refuse!(
        tool = tools.iter().find(is_injected).filter(|_| tools.iter().any(is_sandboxed_web_tool)),
        "invalid-name",
        "Auto-injecting tools would conflict with existing tool names: ['{}'].",
        tool.str("name")
    );
    Ok(())
}

/// `agents-and-tools/tool-use/define-tools`
fn function(index: usize, tool: &Value) -> Verdict {
    let at = format!("tools.{index}.custom");
    refuse!(key = tool.unknown_key(FUNCTION_FIELDS), "unknown-field", "{at}.{key}: Extra inputs are not permitted");
    require!(
        is_identifier(tool.str("name"), "_-", 64),
        "invalid-name",
        "{at}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'"
    );
    let input = &tool["input_schema"];
    require!(input.kind() == "object", "invalid-schema", "{at}.input_schema.type: Field required");
    refuse!(flaw = schema::claude_input(input, tool["strict"] == true), "invalid-schema", "{at}: {flaw}");
    Ok(())
}

/// `agents-and-tools/tool-use/tool-reference`
fn hosted(request: &Request, index: usize, tool: &Value) -> Verdict {
    let kind = tool.kind();
    let unknown_tag =
        format!("tools.{index}: Input tag '{kind}' found using 'type' does not match any of the expected tags");
    let family = kind.rsplit_once('_').filter(|(_, date)| date.parse::<u32>().is_ok()).map(|(family, _)| family);
    // Anthropic dates all its types but one, so an undated type is another vendor's.
    require!(family.is_some() || kind == "mcp_toolset" || request.is_gateway(), "unsupported", "{unknown_tag}");
    let family = family.unwrap_or(kind);
    let beta = match family {
        "mcp_toolset" => Some("mcp-client"),
        "advisor" => Some("advisor-tool"),
        _ => None,
    };
    require!(beta.is_none_or(|beta| has_beta(request, beta)), "missing-beta", "{unknown_tag}");
    // `build-with-claude/overview`
    let first_party = matches!(family, "web_fetch" | "code_execution" | "mcp_toolset" | "advisor");
    require!(!request.is_vertex() || !first_party, "unsupported", "{unknown_tag}");

    let at = format!("tools.{index}.{kind}");
    if matches!(family, "web_search" | "web_fetch" | "code_execution") && family != kind {
        require!(tool.str("name") == family, "invalid-name", "{at}.name: Input should be '{family}'");
    }
    require!(tool["max_uses"] != 0, "invalid-value", "{at}.max_uses: Input should be greater than 0");
    // `agents-and-tools/tool-use/server-tools`
    require!(
        tool.list("allowed_domains").is_empty() || tool.list("blocked_domains").is_empty(),
        "invalid-tool",
        "{at}: Cannot specify both allowed_domains and blocked_domains."
    );
    // `agents-and-tools/mcp-connector`
    let server = tool.str("mcp_server_name");
    let declared = request.body().list("mcp_servers").iter().any(|declared| declared.str("name") == server);
    require!(
        kind != "mcp_toolset" || declared,
        "invalid-tool",
        "{at}: MCP server '{server}' is not defined in mcp_servers."
    );
    Ok(())
}

/// Whether the request can run code, by declaring it or through a tool that uses the sandbox.
pub(super) fn runs_code(body: &Value) -> bool {
    let is_code = |name: &Value| name.as_str().is_some_and(|name| name.starts_with("code_execution"));
    let uses_sandbox = |tool: &Value| tool.list("allowed_callers").iter().any(is_code) || is_sandboxed_web_tool(tool);
    body.list("tools").iter().any(|tool| is_code(&tool["type"]) || uses_sandbox(tool))
}

fn is_sandboxed_web_tool(tool: &Value) -> bool {
    let version = date(tool, "web_search_").or(date(tool, "web_fetch_"));
    version.is_some_and(|date| date >= "20260209") && tool.list("allowed_callers") != ["direct"]
}

fn date<'a>(tool: &'a Value, family: &str) -> Option<&'a str> {
    tool.kind().strip_prefix(family)
}
