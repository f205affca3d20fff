//! Tasks follow one another, and are repaired, with nobody watching.

use super::*;

#[test]
fn a_diamond_runs_unattended() {
    let project = scripted(
        r#"ls | xargs > "$SHARED/$COHORT_TASK_ID"; touch "$COHORT_TASK_ID""#,
        "true",
    );
    let tasks = [
        card("d", &["b", "c"]),
        card("b", &["a"]),
        card("c", &["a"]),
        card("a", &[]),
    ];
    project.run(json!({"tasks": tasks})).expect(0);
    assert!(project.shared_lines("b")[0].starts_with("README.md a"));
    assert_eq!(project.shared_lines("d"), ["README.md a b c"]);
    assert_eq!(project.sh("ls | xargs"), "README.md a b c d");
}

#[test]
fn a_failure_blocks_only_its_descendants() {
    let project = scripted(WRITE, "test ! -e b.txt");
    let tasks = [
        card("a", &[]),
        card("b", &["a"]),
        card("c", &["a"]),
        card("d", &["b", "c"]),
        card("e", &["c"]),
    ];
    let status = project.run(json!({"tasks": tasks})).expect(1).json();
    assert_eq!(
        board(&status),
        "a done 1, b failed 3, c done 1, d blocked 0, e done 1"
    );
    assert_says(reason(&status, "d"), "depends on b");
    assert_eq!(status["landed"], false);
}

#[test]
fn a_repair_gets_the_end_of_the_checks_output_and_repairs_stop_at_the_limit() {
    let agent = r#"printf %s "$PROMPT" > "$SHARED/$COHORT_TASK_ID-$COHORT_ATTEMPT"
        touch broken "$COHORT_TASK_ID.txt"
        [ "$COHORT_TASK_ID-$COHORT_ATTEMPT" != mends-2 ] || rm broken"#;
    let check = "[ -e broken ] || exit 0; seq 200000; echo line $((6 * 7)) is wrong; exit 1";
    let project = scripted(agent, check);
    project.set(json!({"worker": {"maxRepairs": 3}}));
    let status = project.run(plan_of(["mends", "never"])).expect(1).json();
    assert_eq!(board(&status), "mends done 2, never failed 4");
    let prompt = |name| fs::read_to_string(project.shared(name)).unwrap();
    assert!(!prompt("mends-1").contains("line 42"));
    assert_says(prompt("mends-2"), "200000\nline 42 is wrong");
    assert!(prompt("mends-2").len() < 100_000);
    assert!(!project.shared("never-5").exists());
}
