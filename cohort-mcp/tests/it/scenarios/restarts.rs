//! Cohort is killed, and what it started ends with it.

use super::*;

/// A script that reports in and stands still, the first time that it is given the name `step`.
fn trap(project: &Project, step: &str) -> String {
    let (path, shared) = (project.sandbox.root().join("trap"), project.shared(""));
    let shared = shared.display();
    let script = format!(
        r#"[ "$1" = {step} ] && mkdir {shared}/trapped 2> /dev/null || exit 0
        SHARED={shared}; {}"#,
        awaiting("killed")
    );
    executable(&path, &script);
    path.display().to_string()
}

fn kill_when_trapped(project: &Project, plan: Value) {
    let run = project.begin(plan);
    project.await_signal("trapped");
    drop(run);
    project.signal("killed");
}

#[test]
fn a_kill_right_after_a_branch_moves_merges_nothing_twice() {
    for branch in ["cohort/integration/*", "main"] {
        let agent = format!(r#"echo "$COHORT_TASK_ID" >> "$SHARED/turns"; {WRITE}"#);
        let mut project = scripted(&agent, "true");
        let (git, trap) = (project.sh("command -v git"), trap(&project, "moved"));
        let (bin, checkout) = (project.sandbox.root().join("bin"), project.dir.display());
        let wrapper = format!(
            r#"{git} "$@" || exit
            for ref in {checkout}/.git/refs/heads/{branch}; do
              [ -f "$ref" ] && [ "$(cat "$ref")" != {} ] && {trap} moved
            done; exit 0"#,
            project.git(&["rev-parse", "HEAD"])
        );
        executable(&bin.join("git"), &wrapper);
        let path = format!("{}:{}", bin.display(), project.sandbox.env()["PATH"]);
        project.sandbox.set("PATH", path);

        kill_when_trapped(
            &project,
            json!({"tasks": [card("a", &[]), card("b", &["a"])]}),
        );
        assert_eq!(project.status()["state"], "interrupted");
        let status = project.resume().expect(0).json();
        assert_eq!(board(&status), "a done 1, b done 1");
        assert_eq!(project.shared_lines("turns"), ["a", "b"]);
        assert_eq!(project.git(&["rev-list", "--count", "main"]), "3");
        assert_eq!(project.git(&["status", "--porcelain", "-uno"]), "");
    }
}

#[test]
fn a_kill_at_any_step_of_a_task_is_resumed_at_no_cost_in_attempts() {
    for step in [
        "checkout-agents",
        "setup-a",
        "worker",
        "quick-a",
        "reviewer",
        "full-a",
    ] {
        let project = project();
        let trap = trap(&project, step);
        project.agent(&format!(
            "{trap} $COHORT_ROLE\n{PASS_REVIEWS}\necho >> \"$SHARED/turns\"; {WRITE}"
        ));
        for suite in ["quick", "full"] {
            project.suite(suite, &format!("{trap} {suite}-$COHORT_TASK_ID"));
        }
        let setup = format!("{trap} setup-$COHORT_TASK_ID");
        project.set(json!({"worktree": {"setup": setup}, "review": {"default": ["correctness"]}}));
        project
            .write(".gitattributes", "*.md filter=slow\n")
            .commit("Filter");
        let smudge = format!(r#"{trap} checkout-$(basename "$(dirname "$PWD")"); cat"#);
        project.git(&["config", "filter.slow.smudge", &smudge]);

        kill_when_trapped(&project, plan_of(["a"]));
        assert_eq!(
            board(&project.resume().expect(0).json()),
            "a done 1",
            "{step}"
        );
        assert_eq!(project.shared_lines("turns").len(), 1, "{step}");
        assert_eq!(project.sh("cat README.md a.txt"), "A project.\na");
    }
}

#[test]
fn a_result_that_comes_after_a_cancel_and_a_crash_is_never_merged() {
    let agent = format!(
        r#"trap '' TERM; {WRITE}; pwd > "$SHARED/place"; touch "$SHARED/started"; await late"#
    );
    let project = scripted(&agent, "true");
    let run = project.begin(plan_of(["a"]));
    project.await_signal("started");
    let cancel = project.start(&["cancel"]);
    wait_until("the cancel", || project.status()["state"] == "cancelled");
    drop((run, cancel));

    project.signal("late");
    project.sh(r#"echo late > "$(cat "$SHARED/place")/late.txt""#);
    for command in [
        &["resume", "--yes"][..],
        &["retry"],
        &["approve", "--landing"],
    ] {
        assert_ne!(project.cohort(command).code, 0, "{command:?}");
    }
    project.agent(WRITE).run(plan_of(["b"])).expect(0);
    assert_eq!(project.sh("ls | xargs"), "README.md b.txt");
    project.show("gc");
    assert!(project.has_kept("+late"));
}

#[test]
fn an_agents_detached_child_ends_with_it_however_that_ends() {
    for ending in ["finish", "cancel", "crash"] {
        let agent = format!(
            r#"(setsid sleep 600 > /dev/null 2>&1 & echo $! > "$SHARED/child")
            touch "$SHARED/started"; await finish; {WRITE}"#
        );
        let project = scripted(&agent, "true");
        let mut bystander = Background(project.command("sleep").arg("600").spawn().unwrap());
        let run = project.begin(plan_of(["a"]));
        project.await_signal("started");
        let child_lives =
            || project.sh(r#"kill -0 $(cat "$SHARED/child") && echo yes || :"#) == "yes";
        assert!(child_lives());
        match ending {
            "finish" => {
                project.signal("finish");
                assert_eq!(exit_code(run), Some(0));
            }
            "cancel" => {
                project.show("cancel");
                assert_eq!(exit_code(run), Some(1));
            }
            _ => drop(run),
        }
        wait_until("the child to end", || !child_lives());
        assert!(bystander.0.try_wait().unwrap().is_none());
    }
}
