model: { provider: openai, model: gpt-5.6, background: true }
fallback: { provider: google, model: gemini-3-flash-preview, api: interactions, background: true }
compaction: auto
tools: [web_search]
