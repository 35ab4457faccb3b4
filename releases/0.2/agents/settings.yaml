model: claude-opus-5
compaction: summary
settings: { temperature: 0.5, topP: 1, maxTokens: 900, stop: END, toolChoice: locate, effort: low, user: u-1 }
tools:
  - { name: locate, description: Finds where the user is., runBy: caller }
  - { definition: { type: bash_20250124, name: bash }, runBy: caller }
  - mcp: { command: [server], env: { TOKEN: { $env: KEY } } }
