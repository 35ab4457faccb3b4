# Three vendors, each with its own search tool. A model that is down, or has no key, is skipped.
#   outboard check -a examples/agents/fallback.yaml
system: Answer with current information and cite what you used.
model: anthropic/claude-opus-5
fallback:
  - model: openai/gpt-5.6
    body: { reasoning: { effort: low } }
  - google/gemini-2.5-flash
tools:
  - definition: {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}
    provider: anthropic
  - definition: {"type": "web_search", "search_context_size": "low"}
    provider: openai
  - definition: {"googleSearch": {}}
    provider: google
    name: web_search
limits: { maxCostUsd: 0.50, maxServerToolRequests: 10 }
