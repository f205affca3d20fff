//! Plan files as people save them, and as large as they come.

use serde_json::json;

use super::{WRITER, project, transcript};

const PLAN: &str = "\
# Two steps.
tasks:
  - id: one
    title: Café menu
    prompt: |
      Write it.
      Twice.
  - id: two
    prompt: Go on.
    dependsOn: [one]
";

#[test]
fn however_a_plan_is_saved_it_means_the_same() {
    let project = project(WRITER);
    let shown = |content: &str| {
        let path = project.sandbox.write_home("my plan.yaml", content);
        transcript(&project, &["run", "--plan", path.to_str().unwrap()])
    };
    let clean = shown(PLAN);
    assert!(
        clean.contains("one: Café menu") && clean.ends_with("exit 3"),
        "{clean}"
    );
    let as_json = json!({"tasks": [{"id": "one", "title": "Café menu", "prompt": "Write it.\nTwice.\n"}, {"id": "two", "prompt": "Go on.", "dependsOn": ["one"]}]});
    for saved in [
        format!("\u{feff}{}", PLAN.replace('\n', "\r\n")),
        format!("\n---\n{PLAN}...\n\n"),
        PLAN.trim_end().to_owned(),
        format!("\u{feff}{as_json:#}").replace("  ", "\t"),
    ] {
        assert_eq!(shown(&saved), clean, "{saved}");
    }
    let with_tabs = shown(&PLAN.replace("  ", "\t"));
    assert!(
        with_tabs.contains("my plan.yaml")
            && with_tabs.contains("line 3")
            && with_tabs.ends_with("exit 2"),
        "{with_tabs}"
    );
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn ten_thousand_tasks_are_accepted_and_summed_up_briefly() {
    let project = project(WRITER);
    let card = |n: usize| json!({"id": format!("t{n}"), "prompt": "p", "dependsOn": Vec::from_iter(n.checked_sub(1).map(|n| format!("t{n}")))});
    let plan = project.plan(json!({"tasks": (0..10_000).map(card).collect::<Vec<_>>()}));
    let ran = project
        .cohort(&["run", "--json", "--plan", &plan])
        .expect(3);
    assert_eq!(ran.json()["tasks"].as_array().unwrap().len(), 10_000);
    assert!(ran.stderr.contains("and 9900 more") && ran.stderr.lines().count() < 250);
    let status = project.cohort(&["status"]).expect(0).stdout;
    assert!(
        status.contains("0 of 10000 done") && status.lines().count() < 30,
        "{status}"
    );
}
