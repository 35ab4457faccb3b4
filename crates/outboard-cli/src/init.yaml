## An Outboard agent. Take the single `#` from the start of a line to use that line.
## `outboard check FILE` validates it, and `outboard schema` gives every key for your editor.

## PROVIDER/MODEL, or an alias from your configuration. `outboard models` lists them.
model: "anthropic/claude-opus-5"

## The models to ask, in order, when the first is down or has no key.
#fallback: [openai/gpt-5.6]

system: Answer with current information, and cite what you used.

tools:
  ## A preset is the provider's own tool: web_search, web_fetch or code_execution.
  - preset: web_search
    options: { maxUses: 5 }
    ## A model that lacks the tool answers without it. With `true`, that model is passed over.
    required: false
    ## A search service can stand in for a model that has no search of its own.
    #via: [native, tavily]

  ## Any tool JSON from a provider's documentation works as it is.
  #- definition: { "type": "code_execution_20250825", "name": "code_execution" }
  #  provider: anthropic

  ## A function of your own. Its command reads the input as JSON and prints the result.
  #- name: save_note
  #  description: Saves a note for the user.
  #  input: { type: object, properties: { text: { type: string } }, required: [text] }
  #  command: [tee, -a, notes.jsonl]

## Which of your functions wait for a person's approval.
#policies:
#  toolCalls: { default: allow, ask: [save_note] }

## What one turn may use. A cost limit needs a model whose price is known.
#limits: { maxCostUsd: 0.50, maxSteps: 20 }

#settings: { effort: low, maxTokens: 4000 }

## A JSON Schema makes the answer typed.
#output:
#  type: object
#  properties: { answer: { type: string } }
#  required: [answer]
