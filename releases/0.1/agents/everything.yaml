$schema: agent.schema.json
slug: everything
system: Be brief.
output: { type: object }
model:
  provider: anthropic
  model: claude-opus-5
  api: messages
  baseUrl: http://127.0.0.1:9
  apiKeyEnv: TEAM_KEY
  stream: false
  maxRetries: 0
  idleTimeout: 0.5
  timeout: 60
  maxTokens: 1000
  contextWindow: 9000
  cache: false
  body: { temperature: 0 }
  headers: { x-team: red, x-key: { $env: KEY } }
  betas: [one]
  prices: { input: 1, output: "2.50", cacheRead: 0.1, cacheWrite: 2, serverTools: { web_search: 0.01 } }
fallback: [openai/gpt-5.6]
tools:
  - <<:
      - &provider { provider: anthropic, required: false, betas: two, body: { a: 1 } }
      - &call { input: {}, timeout: 5, action: Working, mode: silent, meta: [1], version: 1.10 }
    preset: web_search
    name: search
    options: { maxUses: 3, allowedDomains: [a.example], blockedDomains: b.example, userLocation: { city: Oslo } }
  - <<: [*provider, *call, &command { command: [sleep, 1], env: { DEBUG: true }, returns: parts }]
    definition: { type: bash_20250124, name: bash }
    name: shell
  - { <<: [*call, *command], name: note, description: Takes a note., body: { defer_loading: true } }
  - mcp: { url: "http://127.0.0.1:9", headers: { a: b }, signingSecretEnv: SECRET, only: [a], prefix: p_, timeout: 5 }
  - mcp: { command: [server], env: { A: b } }
  - { preset: kimi_search, options: { mode: pro } }
  - { definition: { type: memory_20250818, name: memory }, url: "http://127.0.0.1:9" }
  - { name: notify, url: "http://127.0.0.1:9" }
  - code_execution
policies:
  toolCalls: { default: ask, allow: [note], ask: notify, deny: [] }
limits: { maxSteps: 5, maxCostUsd: 0.50, maxServerToolRequests: 0 }
