# What one run may spend.
budget:
  softCapUsd: 5 # past this, new work goes to small_model, if models.yaml sets one
  hardCapUsd: 20 # at this, agents are stopped
  maxTokens: 50000000 # on a subscription or without a price; cache reads count a tenth

replan:
  maxIterations: 2 # then a person takes over

# Where a run waits for a person.
humanGates:
  planApproval: true
  preMerge: true

worker:
  backend: opencode # or claude, codex, gemini, or one from providers.yaml
  maxConcurrent: 3
  timeoutMinutes: 30 # for one turn
  infraRetryMax: 3 # retries after a failure that is not the work's fault
  maxRepairs: 2 # times that refused work goes back to its worker
  maxSteps: 300 # for one turn
  mcpServers: [] # those in the agent's own settings that workers may call
  # Any task may change these, whatever it owns.
  sharedFiles:
    - "**/Cargo.toml"
    - "**/Cargo.lock"
    - "**/package.json"
    - "**/package-lock.json"
    - "**/npm-shrinkwrap.json"
    - "**/pnpm-lock.yaml"
    - "**/yarn.lock"
    - "**/pyproject.toml"
    - "**/requirements*.txt"
    - "**/uv.lock"
    - "**/poetry.lock"
    - "**/go.mod"
    - "**/go.sum"

worktree:
  baseDir: null # where workspaces are kept; null: Cohort chooses, outside the project
  setup: null # prepares a workspace; null: follows the manifest; "": nothing
  copy: [] # ignored files to copy into each workspace, such as .env

# Agents and checks write only to their workspace, temporary folders and package caches.
confinement:
  writable: [] # further paths, such as ~/.local/share/mytool
  readable: [] # logins that they may read, such as ~/.aws

review:
  default: [correctness] # for an automatic run's cards that have no `reviewers` key

checks:
  # quick and full follow the project's manifest. Set either to replace it, or add more:
  #   smoke:
  #     - { name: starts, command: ./app --version, timeoutMs: 300000, retries: 0 }
  # A check can name the JUnit XML that it writes, as in `results: reports/*.xml`.
  suites:
    quick: []
    full: []
  # The suite for each phase; "" disables the phase.
  usage:
    verify: quick
    integration: full
    regression: full
  maxConcurrent: null # null: by core count
  # Files that judge the work. A change to one of them is itself put to the test.
  protect:
    - "**/tests/**"
    - "**/test/**"
    - "**/__tests__/**"
    - "**/testdata/**"
    - "**/__snapshots__/**"
    - "**/__mocks__/**"
    - "**/*.snap"
    - "**/*.golden"
    - "**/*.test.*"
    - "**/*.spec.*"
    - "**/test_*.py"
    - "**/*_test.py"
    - "**/tests.py"
    - "**/*_test.go"
    - "**/*_spec.rb"
    - "**/tests.rs"
    - "**/Makefile"
    - "**/makefile"
    - "**/GNUmakefile"
    - "**/conftest.py"
    - "**/pytest.ini"
    - "**/.pytest.ini"
    - "**/pytest.toml"
    - "**/tox.ini"
    - "**/sitecustomize.py"
    - "**/jest.config.*"
    - "**/jest.setup.*"
    - "**/vitest.setup.*"
    - "**/setupTests.*"
    - "**/vitest.config.*"
    - "**/vitest.workspace.*"
    - "**/.mocharc*"
    - "**/.npmrc"
    - "**/.cargo/config"
    - "**/.cargo/config.toml"
    - "**/.config/nextest.toml"
    - ".cohort/**"
    - ".opencode/**"
