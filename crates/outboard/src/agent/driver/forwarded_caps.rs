//! Holds a forwarded request to a budget, by lowering the caps in the client's own body.

use super::{output_cap::OutputCap, proxy::Forward};
use crate::{
    agent::{candidate::Connection, limits::Terms},
    json::{Json, Node},
    wire::{BodyCaps, Cap},
};

/// The body to send in place of the client's. `None` if there is no budget.
pub(super) fn capped_body(
    forward: &Forward,
    output_cap: &OutputCap,
    terms: &Terms,
    connection: &Connection,
) -> Option<Json> {
    let size = forward.size.as_ref()?;
    let mut body = Node::from(&forward.body);
    if let Some(cap) = output_cap.tokens.filter(|_| output_cap.is_set_by_budget) {
        BodyCaps::read(&forward.body).lower(&mut body, cap);
        body.set(size.cap_key, cap);
    }
    if let Some(cap) = terms.max_tool_calls {
        let own = body.get("max_tool_calls").and_then(|own| own.to_json().decode().ok());
        body.set("max_tool_calls", own.map_or(cap, |own: u64| own.min(cap)));
    }
    for tool in body.get("tools").and_then(Node::items).into_iter().flatten() {
        cap_tool(tool, terms, connection);
    }
    Some(body.to_json())
}

/// Lowers a hosted tool's own cap, or takes the tool out if no use of it can be paid for.
fn cap_tool(tool: &mut Node<'_>, terms: &Terms, connection: &Connection) {
    let kind = tool.get("type").map(|kind| kind.to_json().to_text().into_owned());
    let mut declared = connection.tool_set.provider_tools.iter();
    let Some(declared) = declared.find(|declared| Some(&declared.kind) == kind.as_ref()) else { return };
    match (terms.caps.get(&declared.name), connection.link.wire().cap(declared)) {
        (Some(0), _) => *tool = Node::Absent,
        (Some(&cap), Cap::Definition(path)) => {
            let own = tool.at(path).to_json().decode().unwrap_or(u64::MAX);
            *tool.at(path) = cap.min(own).into();
        }
        _ => {}
    }
}
