# Anthropic's own tool JSON, pasted as it is and sent through Vercel's AI Gateway. Needs AI_GATEWAY_API_KEY.
#   outboard run -a examples/agents/researcher.yaml "What is new in speculative decoding?"
slug: researcher
model: { provider: gateway, model: anthropic/claude-opus-5 }
system: Answer with current information and cite what you used.
tools:
  - definition: {"type": "web_search_20250305", "name": "web_search", "max_uses": 5, "allowed_domains": ["arxiv.org"]}
  - definition: {"type": "code_execution_20250825", "name": "code_execution"}
    betas: [code-execution-2025-08-25]
