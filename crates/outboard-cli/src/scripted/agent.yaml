slug: demo
system: Answer with current information, cite what you used, and chart figures when that helps.
model: anthropic/claude-opus-5
tools:
  - definition: {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}
  - definition: {"type": "code_execution_20250825", "name": "code_execution"}
limits: { maxSteps: 8, maxCostUsd: 1.00 }
