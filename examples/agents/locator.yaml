# A function that you run yourself. The turn waits with exit status 3, and prints the command that gives the result.
#   outboard run -a examples/agents/locator.yaml "Is it going to rain here today?"
model: anthropic/claude-opus-5
tools:
  - web_search
  - name: get_location
    description: Gives the town that the user is in.
    runBy: caller
settings: { maxTokens: 2000 }
