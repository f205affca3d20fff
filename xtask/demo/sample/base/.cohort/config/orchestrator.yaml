checks:
  suites:
    quick: [{ name: tests, command: cargo test --quiet }]
    full: [{ name: tests, command: cargo test --quiet }]
