# A data file goes into the provider's sandbox, and a chart comes out. The preset suits any model that runs code.
#   outboard run -a examples/agents/analyst.yaml -f sales.csv --files out "Chart revenue by month."
model: anthropic/claude-opus-5
system: |
  Analyse the attached data by running code. Never estimate a figure that you can compute.
  Save each chart as a PNG file.
tools:
  - code_execution
limits:
  maxSteps: 10
