checks:
  maxConcurrent: 1 # one workspace, so that dependencies are built once
  suites:
    quick: &memory
      - { name: memory-tests, command: cargo test --quiet --package cohort-memory, timeoutMs: 1800000 }
    full: *memory
