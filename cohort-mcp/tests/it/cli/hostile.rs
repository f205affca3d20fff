//! Text from plans, agents and checks stays text.

use serde_json::json;

use super::{
    project,
    pty::{Terminal, lasting},
};

/// Retitles the window, clears the screen, overwrites the line and reverses what follows.
const HOSTILE: &str = "\x1b]0;owned\x07\x1b[2J\r\u{9b}31m\u{202e}end";

#[track_caller]
fn assert_is_text(output: &str) {
    assert!(output.contains("owned"), "{output}");
    assert!(
        !output.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
        "{output:?}"
    );
}

#[test]
fn titles_logs_commands_and_diffs_cannot_drive_the_terminal() {
    let project = project(
        r#"cat "$SHARED/hostile" | tee one.txt; echo; [ "$COHORT_TASK_ID" = one ] || touch bad.txt"#,
    );
    std::fs::write(project.shared("hostile"), HOSTILE).unwrap();
    project.suite(
        "quick",
        &format!("printf '%s\\n' '{HOSTILE}'; ! test -e bad.txt"),
    );
    let card = |id, after: &[&str]| json!({"id": id, "title": HOSTILE, "prompt": HOSTILE, "dependsOn": after});
    let plan = project
        .plan(json!({"objective": HOSTILE, "tasks": [card("one", &[]), card("two", &["one"])]}));

    let mut terminal = Terminal::start(project.cohort_command(&["run", "--plan", &plan]));
    terminal.answer("[l]ater:", "y");
    let output = terminal.finish(1);
    assert!(
        !output.contains("\x1b]") && !output.contains("\x1b[2J"),
        "{output:?}"
    );
    assert_is_text(&lasting(&output));
    for args in [&["status"][..], &["logs"], &["logs", "--json"]] {
        assert_is_text(&project.cohort(args).expect(0).stdout);
    }
    assert_is_text(&lasting(
        &Terminal::start(project.cohort_command(&["diff"])).finish(0),
    ));
    assert_is_text(&project.cohort(&["logs", HOSTILE]).expect(2).stderr);
    assert_is_text(
        &project
            .cohort(&["run", "--plan", &project.plan(json!({HOSTILE: 1}))])
            .expect(2)
            .stderr,
    );
}

#[test]
fn a_line_end_in_a_command_cannot_forge_a_line_of_the_plan() {
    let project = project("true");
    let suites = json!({"full": [{"name": "test", "command": "true\nNotes\ntrue"}]});
    let plan = project.plan(json!({"tasks": [{"id": "a", "prompt": "p"}], "suites": suites}));
    let shown = project.cohort(&["run", "--plan", &plan]).expect(3).stdout;
    assert!(
        shown.contains("  test: true\n      Notes\n      true\n"),
        "{shown}"
    );
}
