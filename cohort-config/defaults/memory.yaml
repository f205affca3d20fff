# Free-text sections, on top of the built-in ones. For example: [deployment-notes]
sections: []

# The size of the bundle that goes into a prompt.
maxContextTokensPerHandoff: 8000

# Accepted for compatibility; these have no effect.
store: jsonl
retention:
  decisions: project
summarizationModel: null
