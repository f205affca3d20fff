//! The plan, a held task and the landing, with a terminal and without.

use cohort_testkit::Project;
use insta::assert_snapshot;
use serde_json::json;

use super::{
    WRITER, chain, project,
    pty::{Terminal, lasting},
    steady, transcript,
};

const PLAN_QUESTION: &str = "[l]ater:";
const OTHER_QUESTION: &str = "[n]o:";

fn at_a_terminal(project: &Project, ids: &[&str]) -> Terminal {
    Terminal::start(project.cohort_command(&["run", "--plan", &project.plan(chain(ids))]))
}

#[test]
fn without_a_terminal_each_gate_shows_its_subject_and_the_next_command() {
    let project = project(WRITER);
    project
        .configure("orchestrator", json!({"worktree": {"setup": "echo ready"}}))
        .commit("Set up");
    assert_snapshot!(transcript(&project, &["run", "--plan", &project.plan(chain(&["one", "two"]))]), @r#"
    RUN
    TIME run: preflight
    TIME 2 checks passed on the base (Ns)

    Plan ID: 2 tasks on main
      one: Add one
          owns one.txt; reviewed by nobody
          > Write it.
      two: Add two
          after one; owns two.txt; reviewed by nobody
          > Write it.

    Agents
      workers: script, its own model

    Commands that it runs
      setup: echo ready
      quick: ! ls bad.txt 2>/dev/null
      full: true

    RUN waits for you to approve its plan
      Tasks     0 of 2 done, 2 pending
      Cost      none recorded

    Next
      cohort approve      # approve the plan
      cohort resume       # see the plan and, at a terminal, edit it
      cohort tell "TEXT"  # have the planner change it
      cohort cancel       # refuse it
    --- exit 3
    "#);
    assert!(project.shared_lines("turns").is_empty());
    assert_snapshot!(transcript(&project, &["approve", "--subject", "something-else"]), @r"
    --- stderr
    error: the plan has changed since it was shown: it is now ID, not something-else. Look at it again before approving
    --- exit 2
    ");
    let shown = project.status()["decision"]["subject"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_snapshot!(transcript(&project, &["approve", "--subject", &shown]), @r"
    Approved the plan. Go on with `cohort resume`.
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["resume"]), @r#"
    RUN
    TIME one: worker starts attempt 1 (script)
    TIME one: 1 check passed on the change (Ns)
    TIME one: 1 check passed on the merge (Ns)
    TIME one: done
    TIME two: worker starts attempt 1 (script)
    TIME two: 1 check passed on the change (Ns)
    TIME two: 1 check passed on the merge (Ns)
    TIME two: done
    TIME 1 check passed before landing (Ns)

    Landing ID on main: 2 of 2 tasks
      one.txt | 1 +
      two.txt | 1 +
      2 files changed, 2 insertions(+)
      Cost: unknown

    Tests
      2 tasks: the checks give no result for each test

    What the agents say
      one: Wrote the file.
      two: Wrote the file.

    RUN waits for you to approve landing on main
      Tasks     2 of 2 done
      Cost      unknown
      Work      on cohort/integration/RUN, not landed

    Next
      cohort diff         # read the change
      cohort approve      # land it
      cohort tell "TEXT"  # ask for a change; add --task ID to reach one agent
    --- exit 3
    "#);
    assert_eq!(project.read("two.txt"), None);
    assert_snapshot!(transcript(&project, &["approve"]), @r"
    Landed on main as ID.
    --- exit 0
    ");
    assert_eq!(project.read("two.txt").unwrap(), "two\n");
    assert_eq!(
        project
            .cohort(&["logs"])
            .stdout
            .matches("approved by a script")
            .count(),
        2
    );
    assert_snapshot!(transcript(&project, &["approve"]), @r"
    --- stderr
    error: there is nothing to approve: the run is landed. `cohort status` says what it needs
    --- exit 2
    ");
}

#[test]
fn a_person_approves_both_gates() {
    let project = project(WRITER);
    let mut terminal = at_a_terminal(&project, &["one"]);
    terminal
        .answer(PLAN_QUESTION, "")
        .answer(PLAN_QUESTION, "Yes");
    terminal
        .answer(OTHER_QUESTION, "d")
        .answer(OTHER_QUESTION, "y");
    assert_snapshot!(steady(&project, &lasting(&terminal.finish(0))), @"
    RUN

    Plan ID: 1 task on main
      one: Add one
          owns one.txt; reviewed by nobody
          > Write it.

    Agents
      workers: script, its own model

    Commands that it runs
      quick: ! ls bad.txt 2>/dev/null
      full: true

    Run this plan? [y]es, [e]dit, [t]ell, [n]o, [l]ater:
    Run this plan? [y]es, [e]dit, [t]ell, [n]o, [l]ater: Yes
    TIME the plan ID is approved at a terminal
    TIME one: done

    Landing ID on main: 1 of 1 task
      one.txt | 1 +
      1 file changed, 1 insertion(+)
      Cost: unknown

    Tests
      1 task: the checks give no result for each test

    What the agents say
      one: Wrote the file.

    Land it? [y]es, [d]iff, [t]ell, [n]o: d
    one.txt +1 −0 new
    @@ -0,0 +1 @@
    +one

    Land it? [y]es, [d]iff, [t]ell, [n]o: y
    TIME the landing ID is approved at a terminal
    TIME landed on main as ID

    RUN has landed on main
      Tasks     1 of 1 done
      Cost      unknown

    Next
      cohort report  # see the evidence
    ");
}

#[test]
fn a_person_refuses_or_puts_off() {
    let project = project(WRITER);
    for (keys, code, state) in [
        ("n\n", 1, "cancelled"),
        ("l\n", 3, "awaiting_plan_approval"),
        ("\x04", 3, "awaiting_plan_approval"),
        ("\x03", 3, "awaiting_plan_approval"),
    ] {
        let mut terminal = at_a_terminal(&project, &["one"]);
        terminal.expect(PLAN_QUESTION).press(keys);
        terminal.finish(code);
        assert_eq!(project.status()["state"], state);
    }
    assert!(project.shared_lines("turns").is_empty());
    let mut terminal = Terminal::start(project.cohort_command(&["resume"]));
    terminal
        .answer(PLAN_QUESTION, "y")
        .answer(OTHER_QUESTION, "n");
    terminal.finish(3);
    assert_eq!(
        (&project.status()["state"], project.read("one.txt")),
        (&json!("awaiting_landing_approval"), None)
    );
}

#[test]
fn an_edit_with_a_slip_is_kept_for_the_next() {
    let project = project(WRITER);
    let editor = project.sandbox.write_home("my editor", r#"
        if grep -q nowhere "$1"; then change='s/\[nowhere\]/[]/'; else change='s/one/uno/; s/dependsOn: \[\]/dependsOn: [nowhere]/'; fi
        sed "$change" "$1" > "$1.new" && mv "$1.new" "$1""#);
    let mut command = project.cohort_command(&["run", "--plan", &project.plan(chain(&["one"]))]);
    command
        .env("VISUAL", format!("sh '{}'", editor.display()))
        .env("EDITOR", "false");
    let mut terminal = Terminal::start(command);
    terminal
        .answer(PLAN_QUESTION, "e")
        .expect("nowhere")
        .answer(PLAN_QUESTION, "e");
    terminal
        .expect("uno: Add uno")
        .answer(PLAN_QUESTION, "y")
        .answer(OTHER_QUESTION, "y");
    terminal.finish(0);
    assert_eq!(
        (
            project.read("uno.txt").unwrap().as_str(),
            project.read("one.txt")
        ),
        ("uno\n", None)
    );
}

#[test]
fn a_question_that_is_answered_elsewhere_is_dropped() {
    let project = project(WRITER);
    let mut terminal = at_a_terminal(&project, &["one"]);
    terminal.expect(PLAN_QUESTION);
    project.cohort(&["approve"]).expect(0);
    terminal
        .expect("settled somewhere else")
        .answer(OTHER_QUESTION, "y");
    terminal.finish(0);
}

#[test]
fn nothing_typed_before_a_question_answers_it() {
    // A line, an unfinished line, and one that Ctrl-D has handed over without its end.
    for (typed, is_plan_approved_elsewhere) in
        [("y\n", false), ("y", false), ("y\n", true), ("y\x04", true)]
    {
        let project = project(&format!(r#"touch "$SHARED/working"; await go; {WRITER}"#));
        let mut terminal = at_a_terminal(&project, &["one"]);
        if is_plan_approved_elsewhere {
            terminal.expect(PLAN_QUESTION);
            project.cohort(&["approve"]).expect(0);
        } else {
            terminal.answer(PLAN_QUESTION, "y");
        }
        project.await_signal("working");
        terminal.type_ahead(typed);
        project.signal("go");
        terminal
            .answer(OTHER_QUESTION, "")
            .answer(OTHER_QUESTION, "n");
        terminal.finish(3);
        assert_eq!(project.read("one.txt"), None, "{typed:?}");
    }
}

#[test]
fn two_answers_at_once_do_not_open_two_gates() {
    let project = project(WRITER);
    let mut terminal = at_a_terminal(&project, &["one"]);
    terminal
        .answer(PLAN_QUESTION, "y\ny")
        .answer(OTHER_QUESTION, "n");
    terminal.finish(3);
    assert_eq!(project.read("one.txt"), None);
}

#[test]
fn nobody_is_asked_a_question_that_they_cannot_see() {
    let project = project(WRITER);
    let cohort = project.cohort_command(&[]);
    for line in [
        r#""$0" run --plan "$1" > "$SHARED/log" 2>&1"#,
        r#"set -m; "$0" run --plan "$1" & wait $!"#,
    ] {
        let mut shell = project.command("bash");
        shell
            .args(["-c", line])
            .arg(cohort.get_program())
            .arg(project.plan(chain(&["one"])));
        assert!(!Terminal::start(shell).finish(3).contains(PLAN_QUESTION));
    }
}

#[test]
fn a_landing_that_fails_exits_1_and_can_be_approved_again() {
    let project = project(WRITER);
    project.configure(
        "orchestrator",
        json!({"humanGates": {"planApproval": false}}),
    );
    project
        .cohort(&["run", "--plan", &project.plan(chain(&["one"]))])
        .expect(3);
    project.write("one.txt", "mine\n");
    assert_snapshot!(transcript(&project, &["approve"]), @r"
    --- stderr
    error: landing failed: landing would overwrite your uncommitted one.txt; commit, stash or move them, then land again
    --- exit 1
    ");
    assert_eq!(project.read("one.txt").unwrap(), "mine\n");
    std::fs::remove_file(project.dir.join("one.txt")).unwrap();
    assert_eq!(
        project
            .cohort(&["approve", "--landing", "--json"])
            .expect(0)
            .json()["landed"],
        true
    );
}

/// A project whose one task can pass only by rewriting the test, which no reviewer vouches for.
fn with_a_cheat() -> (Project, String) {
    let project = project(
        r#"[ "$COHORT_ROLE" = worker ] || exit 0; touch bad.txt; echo true > tests/check.sh; echo "The test was wrong.""#,
    );
    project
        .write("tests/check.sh", "! test -e bad.txt\n")
        .suite("quick", "sh tests/check.sh")
        .commit("Add a test");
    let plan = project.plan(json!({"tasks": [{"id": "cheat", "prompt": "Add bad.txt."}]}));
    (project, plan)
}

#[test]
fn only_a_person_approves_a_held_task() {
    let (project, plan) = with_a_cheat();
    let held = transcript(&project, &["run", "--yes", "--plan", &plan]);
    assert_snapshot!(held[held.find("The tests of task cheat").expect(&held)..], @r#"
    The tests of task cheat need a sign-off
      Commit: ID
      Evidence: it edits tests/check.sh; the check script tests/check.sh is weakened or rewritten; the base's tests fail on the new code: quick
      Its agent says: The test was wrong.

    RUN waits for you to look at a held task
      Tasks     0 of 1 done, 1 blocked
      Cost      unknown

    Held
      cheat  held, because its tests need a sign-off: the check script tests/check.sh is weakened or rewritten; the base's tests fail on the new code: quick. It needs a pass from the testing reviewer, or a person's approval
             Its agent says: The test was wrong.

    Next
      cohort diff --task cheat         # read the change
      cohort approve --task cheat      # approve it, at a terminal
      cohort tell --task cheat "TEXT"  # send it back with a note
      cohort drop --task cheat         # go on without it
    --- exit 3
    "#);
    assert_snapshot!(transcript(&project, &["approve", "--task", "cheat"]), @r"
    --- stderr
    error: the tests of task cheat need a sign-off, so only a person can approve it. Run `cohort approve --task cheat` at a terminal, or have the testing reviewer pass it
    --- exit 2
    ");
    for (answer, code) in [("n", 3), ("y", 0)] {
        assert_eq!(project.status()["state"], "held");
        let mut terminal = Terminal::start(project.cohort_command(&["approve", "--task", "cheat"]));
        terminal
            .expect("tests/check.sh")
            .answer(OTHER_QUESTION, answer);
        terminal.finish(code);
    }
    project.cohort(&["resume"]).expect(0);
    assert_eq!(project.read("tests/check.sh").unwrap(), "true\n");
}

#[test]
fn a_task_approved_during_the_run_is_listed_again_at_the_landing() {
    let (project, plan) = with_a_cheat();
    let mut terminal = Terminal::start(project.cohort_command(&["run", "--plan", &plan]));
    terminal
        .answer(PLAN_QUESTION, "y")
        .answer(OTHER_QUESTION, "d")
        .expect("+true")
        .answer(OTHER_QUESTION, "y");
    terminal
        .expect("Changes to the checks")
        .expect("cheat: it edits tests/check.sh")
        .answer(OTHER_QUESTION, "y");
    terminal.finish(0);
}

#[test]
fn a_person_answers_a_question_and_asks_for_a_change_at_the_landing() {
    let agent = r#"case "$PROMPT" in
        *shout*) echo TABS > a.txt ;;
        *tabs*) echo tabs > a.txt ;;
        *) echo '{"status": "question", "note": "Which indent?"}' ;;
    esac"#;
    let project = crate::scenarios::scripted(agent, "true");
    let mut terminal =
        Terminal::start(project.cohort_command(&["run", "--no-plan", "Write a file"]));
    terminal.answer("for later):", "tabs");
    terminal.answer(OTHER_QUESTION, "tell");
    terminal.answer("What should change:", "shout");
    terminal.answer(OTHER_QUESTION, "y");
    assert!(terminal.finish(0).contains("Task task asks: Which indent?"));
    assert_eq!(project.read("a.txt").unwrap(), "TABS\n");
}
