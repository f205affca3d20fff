//! Config as people write it, as the server meets it.

use cohort_testkit::{McpClient, Ran};
use serde_json::json;

use super::host::*;
use crate::support;

const ORCHESTRATOR: &str = ".cohort/config/orchestrator.yaml";

#[test]
fn a_mistake_in_the_budget_stops_the_server_and_names_the_mend() {
    let project = support::project();
    for (config, words) in [
        ("budget:\n  hardCapUSD: 3\n", ["hardCapUSD", "hardCapUsd"]),
        (
            "budget:\n  softCapUsd: 9\n  hardCapUsd: 3\n",
            ["softCapUsd", "hardCapUsd"],
        ),
    ] {
        project.write(ORCHESTRATOR, config);

        let ran = Ran::of(&mut project.mcp_command()).expect(1);

        assert_names(&json!(ran.stderr), &words);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn shell_variables_numbers_from_the_environment_and_files_of_comments_all_load() {
    let project = support::project();
    let config = "
budget:
  hardCapUsd: ${CAP}
checks:
  suites:
    each:
      - name: each
        command: for f in *.md; do echo $${f}; done
";
    project
        .write(ORCHESTRATOR, config)
        .write(".cohort/config/models.yaml", "# Nothing yet.\n");
    let mut command = project.mcp_command();
    command.env("CAP", "0.25");
    let mut host = McpClient::connect(command);

    let suite = host.call("run_check_suite", json!({"suiteName": "each"}));
    let spawn = host.refused("spawn_worker", spawning(&writer("a")));

    assert_eq!(suite["checks"][0]["outputExcerpt"], "README.md\n");
    assert_names(&spawn["error"], &["hardCapUsd"]);
}
