model: ollama/qwen3
compaction: drop
tools:
  - preset: web_search
    via: [native, brave, exa, kimi, searxng, { service: tavily, baseUrl: "http://127.0.0.1:9", apiKeyEnv: KEY, price: 0.005 }]
  - { preset: web_fetch, via: [native, { service: local, allowPrivate: false }] }
  - { preset: code_execution, via: [native, { model: openai/gpt-5.6 }] }
