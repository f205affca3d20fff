//! `cohort report`, in its three formats.

use cohort_testkit::{Project, Ran};
use regex::Regex;
use serde_json::{Value, json};

use crate::support::project;

/// Markup of every kind that a view could mistake for its own.
pub(crate) const HOSTILE: &str =
    "<img src=x onerror=alert(1)> a|b \"] --> c ``` \x1b[2J\u{9b}\n# Forged\n</pre><script>";

/// A project and a plan in which titles, logs, check output and findings all hold [`HOSTILE`].
pub(crate) fn hostile() -> (Project, Value) {
    let project = project();
    let finding = json!({"severity": "nit", "file": "a.txt", "line": 1, "note": HOSTILE});
    let verdict = json!({"verdict": "pass", "summary": HOSTILE, "findings": [finding]});
    std::fs::write(project.shared("verdict"), verdict.to_string()).unwrap();
    std::fs::write(project.shared("text"), HOSTILE).unwrap();
    project
        .agent(r#"if [ $COHORT_ROLE = reviewer ]; then cat "$SHARED/verdict"; else tee a.txt < "$SHARED/text"; fi"#)
        .suite("quick", r#"cat "$SHARED/text""#);
    let plan = json!({
        "objective": HOSTILE,
        "domains": [{"id": "d", "name": HOSTILE, "description": HOSTILE}],
        "orgChart": {"generatedFor": "x", "root": {"role": HOSTILE, "kind": "executive"}},
        "tasks": [{"id": "a", "title": HOSTILE, "prompt": HOSTILE, "domain": "d", "reviewers": ["correctness"]}],
    });
    (project, plan)
}

fn report(project: &Project, format: &str) -> String {
    project
        .cohort(&["report", "--format", format])
        .expect(0)
        .stdout
}

fn data(project: &Project) -> Value {
    serde_json::from_str(&report(project, "json")).unwrap()
}

/// The markdown up to its times, less what differs from run to run.
fn steady(markdown: &str) -> String {
    let mut text = markdown.split("\n## Time").next().unwrap().to_owned();
    for (pattern, mask) in [
        (r"run-[0-9a-f-]+", "RUN"),
        (r"\b[0-9a-f]{8,10}\b", "ID"),
        (r"(\d+ min )?[\d.]+ s\b", "TIME"),
        // Which notes preflight leaves depends on the machine.
        (r"(?s)### Notes.*?\n\n## ", "## "),
    ] {
        text = Regex::new(pattern)
            .unwrap()
            .replace_all(&text, mask)
            .into_owned();
    }
    text
}

#[test]
fn a_landed_run_shows_its_evidence() {
    let project = project();
    project
        .write("tests/test_a.sh", "true\n")
        .commit("Add a test")
        .write(".git/hooks/pre-commit", "#!/bin/sh\n")
        .agent(
            r#"case $COHORT_ROLE-$COHORT_TASK_ID in
            reviewer-*) if grep -q draft api.txt
                then echo '{"verdict": "revise", "findings": [{"severity": "major", "note": "This is a draft."}]}'
                else echo '{"verdict": "pass", "findings": [{"severity": "nit", "file": "api.txt", "line": 1, "note": "Could be shorter."}]}'; fi;;
            *-api) if [ $COHORT_ATTEMPT = 1 ]; then echo draft; else echo final; fi > api.txt;;
            *) echo true >> tests/test_a.sh;;
            esac"#,
        )
        .suite("quick", "sh tests/test_a.sh")
        .suite("full", "test -f README.md");
    Ran::of(
        project
            .command("chmod")
            .args(["+x", ".git/hooks/pre-commit"]),
    )
    .expect(0);
    project
        .run(json!({"objective": "Add an API", "tasks": [
            {"id": "api", "title": "Write the API", "prompt": "Go", "reviewers": ["correctness"]},
            {"id": "cover", "prompt": "Go", "dependsOn": ["api"]},
        ]}))
        .expect(0);

    let markdown = report(&project, "markdown");
    insta::assert_snapshot!(steady(&markdown), @r#"
    # Add an API

    **Landed on main as ID.** 2 of 2 tasks done in TIME. Cost: unknown.

    Run `RUN`, from `ID` to `ID`.

    ## Evidence

    - ✓ Final checks on ID: full passed
    - ✓ 2 of 2 merged tasks passed checks
    - ⚠ 1 of 2 merged tasks passed review
    - Base ID: quick passed, full passed

    ### Approvals

    - Plan ID approved in advance, by --yes
    - Landing of ID approved in advance, by --yes

    ### Changes to the protected tests

    - cover: Needs no sign-off. Edits tests/test\_a.sh

    ### Open findings

    - api, correctness: \[nit\] api.txt:1: Could be shorter.

    ## Tasks

    ```mermaid
    flowchart LR
      n0["✓ Write the API"]:::done
      n1["✓ cover"]:::done
      n0 ==> n1
      classDef done stroke:#1a7f37,stroke-width:2px
    ```

    | Task | Status | Commit | Attempts | Checks | Tests | Verdicts | Cost | Time |
    |---|---|---|---|---|---|---|---|---|
    | `api` Write the API | done | `ID` | 2 | Task commit ID: quick passed<br>Merge ID: full passed | the checks give no result for each test | correctness: pass on ID | unknown | TIME |
    | `cover` | done | `ID` | 1 | Task commit ID: quick passed<br>Merge ID: full passed | no code changed |  | unknown | TIME |

    ## Cost

    Spent: unknown. Hard cap: \$20.00.

    | Model | Backend | Role | Tokens | Cost |
    |---|---|---|---|---|
    | not reported | script | reviewer | not reported | unknown |
    | not reported | script | worker | not reported | unknown |
    "#);
    assert!(markdown.contains("hooks do not run"), "{markdown}");
    assert!(
        markdown.contains("Critical path: `api`, `cover`."),
        "{markdown}"
    );

    let data = data(&project);
    assert_eq!(
        data["landing"]["commit"],
        project.git(&["rev-parse", "main"])
    );
    assert_eq!(
        data["tasks"][0]["commit"],
        project.git(&["rev-parse", "main~"])
    );
    assert_eq!(
        data["summary"]["reviews"],
        json!({"total": 2, "blocking": 0})
    );
    assert_eq!(data["cost"]["total"]["usd"], Value::Null);
    let api = &data["tasks"][0];
    assert_ne!(api["reviews"][0]["commit"], api["work"]);
    assert_eq!(api["reviews"][1]["commit"], api["work"]);
    assert!(api["attempts"][0]["refusal"].is_string() && api["attempts"][1]["refusal"].is_null());
    let timeline = api["timeline"].as_array().unwrap();
    assert!(
        timeline
            .windows(2)
            .all(|pair| pair[0]["to"] == pair[1]["from"])
    );
    for phase in ["agent", "check", "review"] {
        assert!(api["time"][phase].is_u64(), "{phase}: {api}");
    }
}

#[test]
fn doubtful_checks_and_unfinished_tasks_are_named() {
    let project = project();
    let every_other_time =
        r#"if [ -e "$SHARED/odd" ]; then rm "$SHARED/odd"; else touch "$SHARED/odd"; false; fi"#;
    project
        .agent("[ $COHORT_TASK_ID = idle ] || touch $COHORT_TASK_ID")
        .configure(
            "orchestrator",
            json!({"checks": {"suites": {"quick": [
                {"name": "moody", "command": every_other_time, "retries": 1},
                {"name": "broken", "command": "false"},
            ]}}}),
        );
    project
        .run(json!({"redBase": "ignore", "tasks": [
            {"id": "good", "prompt": "Go"},
            {"id": "idle", "prompt": "Go", "dependsOn": ["good"]},
            {"id": "after", "prompt": "Go", "dependsOn": ["idle"]},
        ]}))
        .expect(1);
    insta::assert_snapshot!(steady(&report(&project, "markdown")), @r#"
    # RUN

    **Failed.** 1 of 3 tasks done in TIME. Cost: unknown.

    > 1 of 3 tasks are done. Failed: idle

    Run `RUN`, from `ID` to `ID`.

    ## Not done

    - idle is failed: the change is empty: no file was changed (after 3 attempts) · blocks after
    - after is blocked: it depends on idle, which failed

    ## Evidence

    - ✓ 1 of 1 merged task passed checks
    - ⚠ 0 of 1 merged task passed review
    - ⚠ Passed only on a retry: moody
    - ⚠ Already red, and not counted: broken
    - Base ID: moody passed (flaky), broken failed

    ### Approvals

    - Plan ID approved in advance, by --yes

    ## Tasks

    ```mermaid
    flowchart LR
      n0["✓ good"]:::done
      n1["✕ idle"]:::failed
      n2["⊘ after"]:::blocked
      n0 ==> n1
      n1 --> n2
      classDef done stroke:#1a7f37,stroke-width:2px
      classDef failed stroke:#cf222e,stroke-width:2px
      classDef blocked stroke:#8c959f,stroke-width:2px
    ```

    | Task | Status | Commit | Attempts | Checks | Tests | Verdicts | Cost | Time |
    |---|---|---|---|---|---|---|---|---|
    | `good` | done | `ID` | 1 | Task commit ID: moody passed (flaky)<br>Merge ID: moody passed (flaky) | the checks give no result for each test |  | unknown | TIME |
    | `idle` | failed |  | 3 |  |  |  | unknown | TIME |
    | `after` | blocked |  | 0 |  |  |  |  |  |

    ## Cost

    Spent: unknown. Hard cap: \$20.00.

    | Model | Backend | Role | Tokens | Cost |
    |---|---|---|---|---|
    | not reported | script | worker | not reported | unknown |
    "#);
}

#[test]
fn outside_text_stays_text_in_every_format() {
    let (project, plan) = hostile();
    project.run(plan).expect(0);
    for format in ["markdown", "html", "json"] {
        let file = project.shared(format);
        project
            .cohort(&[
                "report",
                "--format",
                format,
                "--output",
                file.to_str().unwrap(),
            ])
            .expect(0);
        let text = std::fs::read_to_string(file).unwrap();
        assert_eq!(text, report(&project, format));
        assert!(!text.contains(['\x1b', '\u{9b}']), "{format}");
        assert!(
            format == "json" || !text.contains("<img") && !text.contains("<script"),
            "{format}"
        );
    }
    assert_eq!(
        data(&project)["tasks"][0]["reviews"][0]["findings"][0]["note"],
        HOSTILE
    );
    let markdown = report(&project, "markdown");
    assert!(!markdown.contains("\n# Forged"));
    assert_eq!(
        markdown.matches("```").count(),
        6,
        "three diagrams: {markdown}"
    );
    insta::assert_snapshot!(steady(&markdown), @r#"
    # &lt;img src=x onerror=alert(1)&gt; a\|b "\] --&gt; c \`\`\` �\[2J�

    **Landed on main as ID.** 1 of 1 task done in TIME. Cost: unknown.

    Run `RUN`, from `ID` to `ID`.

    ## Evidence

    - ✓ Final checks on ID: quick passed
    - ✓ 1 of 1 merged task passed checks
    - ✓ 1 of 1 merged task passed review
    - Base ID: quick passed

    ### Approvals

    - Plan ID approved in advance, by --yes
    - Landing of ID approved in advance, by --yes

    ### Open findings

    - a, correctness: \[nit\] a.txt:1: &lt;img src=x onerror=alert(1)&gt; a\|b "\] --&gt; c \`\`\` �\[2J� \# Forged &lt;/pre&gt;&lt;script&gt;

    ### What the agents say

    - a: &lt;img src=x onerror=alert(1)&gt; a\|b "\] --&gt; c \`\`\` �\[2J� \# Forged &lt;/pre&gt;&lt;script&gt;

    ## Tasks

    ```mermaid
    flowchart LR
      n0["✓ #60;img src#61;x onerror#61;alert#40;1#41;#62; a#124;b #34;#93;…"]:::done
      classDef done stroke:#1a7f37,stroke-width:2px
    ```

    | Task | Status | Commit | Attempts | Checks | Tests | Verdicts | Cost | Time |
    |---|---|---|---|---|---|---|---|---|
    | `a` &lt;img src=x onerror=alert(1)&gt; a\|b "\] --&gt; c \`\`\` \[2J | done | `ID` | 1 | Task commit ID: quick passed<br>Merge ID: quick passed | the checks give no result for each test | correctness: pass on ID | unknown | TIME |

    ## Cost

    Spent: unknown. Hard cap: \$20.00.

    | Model | Backend | Role | Tokens | Cost |
    |---|---|---|---|---|
    | not reported | script | reviewer | not reported | unknown |
    | not reported | script | worker | not reported | unknown |
    "#);
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn the_largest_plan_still_fits_a_pull_request() {
    let project = project();
    project.agent("false").suite("quick", "true");
    let card = |index: usize| {
        let needs = Vec::from_iter(index.checked_sub(100).map(|needed| format!("t{needed}")));
        json!({"id": format!("t{index}"), "title": "<|>".repeat(60), "prompt": "Go", "dependsOn": needs})
    };
    let plan = project.plan(json!({"tasks": (0..10_000).map(card).collect::<Vec<_>>()}));
    project.cohort(&["run", "--plan", &plan]).expect(3);

    let markdown = report(&project, "markdown");
    assert!(markdown.len() < 65_536, "{}", markdown.len());
    assert!(
        markdown.contains("n7[\"Stages 92 to 100<br>0 of 900 tasks done\"]"),
        "{markdown}"
    );
    let left_out = 10_000 - markdown.matches("| pending |").count();
    assert!(
        markdown.contains(&format!("And {left_out} more")),
        "{markdown}"
    );
}

#[test]
fn bad_requests_name_their_cause() {
    let project = project();
    project.agent("touch a").suite("quick", "true");
    assert!(
        project
            .cohort(&["report"])
            .expect(2)
            .stderr
            .contains("no run")
    );
    project
        .run(json!({"tasks": [{"id": "a", "prompt": "Go"}]}))
        .expect(0);
    assert!(
        project
            .cohort(&["report", "run-0"])
            .expect(2)
            .stderr
            .contains("run-0")
    );
    let refused = project
        .cohort(&["report", "--output", "absent/report.md"])
        .expect(2);
    assert!(refused.stderr.contains("cannot write absent/report.md"));
}
