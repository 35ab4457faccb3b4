//! The keys at the top of an agent file.

use super::{Host, field::Field, model, tool, value::Read};
use crate::agent::{Agent, AgentBuilder, Permission, Policy};

const KEYS: &[&str] = &["slug", "system", "output", "model", "fallback", "tools", "policies", "limits", "$schema"];

pub(super) fn read(root: &Field<'_>, host: &Host<'_>) -> Read<AgentBuilder> {
    root.allow(KEYS)?;
    check_pins(root)?;
    let mut agent = Agent::builder().model(model::read(&root.require("model")?)?);
    agent = root.add(agent, "fallback", model::read, AgentBuilder::fallback)?;
    agent = root.set(agent, "slug", Field::text, AgentBuilder::slug)?;
    agent = root.set(agent, "system", Field::text, AgentBuilder::system)?;
    agent = root.set(agent, "output", Field::object, AgentBuilder::output_schema)?;
    agent = root.add(agent, "tools", |entry| tool::read(entry, host), AgentBuilder::tool)?;
    if let Some(policies) = root.get("policies") {
        policies.allow(&["toolCalls"])?;
        agent = policies.set(agent, "toolCalls", policy, AgentBuilder::policy)?;
    }
    if let Some(limits) = root.get("limits") {
        limits.allow(&["maxSteps", "maxCostUsd", "maxServerToolRequests"])?;
        agent = limits.set(agent, "maxSteps", Field::count, AgentBuilder::max_steps)?;
        agent = limits.set(agent, "maxCostUsd", Field::usd, AgentBuilder::max_cost)?;
        agent = limits.set(agent, "maxServerToolRequests", Field::count, AgentBuilder::max_server_tool_requests)?;
    }
    Ok(agent)
}

/// A pin such as `Anthropic` matches no model, so its tool would never be sent.
fn check_pins(root: &Field<'_>) -> Read<()> {
    let items = |key| root.get(key).map(|field| field.items()).unwrap_or_default();
    let models = [items("model"), items("fallback")].concat();
    let labels: Vec<_> = models.iter().filter_map(|model| model.get("provider")?.text().ok()).collect();
    for pin in items("tools").iter().filter_map(|tool| tool.get("provider")) {
        let label = pin.text()?;
        let is_well_formed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        if !is_well_formed && !labels.contains(&label) {
            return Err(pin.flaw("must be a provider's label, in lower case, such as anthropic"));
        }
    }
    Ok(())
}

fn policy(field: &Field<'_>) -> Read<Policy> {
    const PERMISSIONS: &[(&str, Permission)] =
        &[("allow", Permission::Allow), ("ask", Permission::Ask), ("deny", Permission::Deny)];

    field.allow(&["default", "allow", "ask", "deny"])?;
    let default = field.get("default").map_or(Ok(Permission::Allow), |word| word.choice(PERMISSIONS))?;
    let mut policy = field.add(Policy::new(default), "allow", Field::text, Policy::allow)?;
    policy = field.add(policy, "ask", Field::text, Policy::ask)?;
    field.add(policy, "deny", Field::text, Policy::deny)
}
