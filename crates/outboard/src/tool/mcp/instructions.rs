//! What a server says about the use of its tools, as a paragraph of the system prompt.

use crate::{text::clip, tool::Tool};

const MAX_BYTES: usize = 8 << 10;
const MAX_NAMES_BYTES: usize = 1 << 10;

const TAG: &str = "mcp_server_instructions";

/// The server is known by its tools' names, which are what the model sees of it. `None` if there is nothing to say.
pub(super) fn paragraph(instructions: &str, tools: &[Tool]) -> Option<String> {
    if instructions.trim().is_empty() || tools.is_empty() {
        return None;
    }
    let names = tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
    let names = clip(&names, MAX_NAMES_BYTES);
    // With the tag in it, the text could end its own section and go on as the agent's author.
    let text = clip(instructions.trim(), MAX_BYTES).replace(TAG, "instructions");
    Some(format!(
        "These instructions come from the MCP server that has these tools: {names}. \
         They apply only to the use of those tools.\n<{TAG}>\n{text}\n</{TAG}>"
    ))
}
