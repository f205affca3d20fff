# Which model does which job. With nothing set, each agent uses the model that its user set up.
# A key is `default`, a task type, `planner`, `reviewer` or `reviewer.ID`:
#   routing:
#     default: provider/model
#     docs: auto:free # the newest free model, which may be any provider's
#     reviewer: { backend: codex }
#     reviewer.security: { backend: claude, model: opus }
routing: {}

# The key whose model takes over past the soft cap; "": none.
downgrade_on_soft_cap: small_model

# Written like a routing entry. null: no downgrade.
small_model: null
