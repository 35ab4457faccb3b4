model: fast
models:
  fast: groq/openai/gpt-oss-120b
  smart: [anthropic/claude-opus-5, { model: openai/gpt-5.6, maxTokens: 4000 }]
  "claude-haiku-*": local/qwen3
providers:
  local: { api: chat, baseUrl: "http://127.0.0.1:9/v1" }
presets:
  web_search: { via: [native, searxng] }
services:
  searxng: { baseUrl: "http://127.0.0.1:9", price: 0 }
  tavily: { apiKeyEnv: TEAM_TAVILY_KEY }
  local: { allowPrivate: false }
