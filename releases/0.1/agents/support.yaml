# Your own functions beside a hosted search. A refund waits for a person to approve it.
#   outboard chat -a examples/agents/support.yaml
model: anthropic/claude-opus-5
system: You help the customers of a bookshop. Look an order up before you say anything about it.
tools:
  - preset: web_search
    options: { maxUses: 3 }
  - name: lookup_order
    description: Finds an order by its id, such as A-1001.
    action: Looking up the order
    input: &order
      type: object
      properties: { id: { type: string } }
      required: [id]
    command: [python3, orders.py, lookup]
    timeout: 10
  - name: refund_order
    description: Refunds an order in full.
    input: *order
    command: [python3, orders.py, refund]
policies:
  toolCalls: { default: allow, ask: [refund_order] }
