# apiKeyEnv is the name of a variable, never the key. With baseUrl, an entry is a working
# OpenAI-compatible provider, and this one's model is myllm/small:
#   myllm:
#     apiKeyEnv: MYLLM_KEY
#     baseUrl: http://127.0.0.1:8080/v1
#     models:
#       small: { cost: { input: 3, output: 15 } } # US dollars per million tokens
providers:
  anthropic:
    apiKeyEnv: ANTHROPIC_API_KEY

# Agent programs, on top of opencode, claude, codex and gemini:
#   mine: { kind: acp, command: [my-agent, --acp] }
#   plain: { kind: command, command: [sh, agent.sh] }
backends: {}

# A name to find on PATH, or a path.
opencode_binary_path: opencode
