//! Each command at its everyday job.

use std::{fs, process::Stdio};

use cohort_testkit::{Background, Ran, wait_until};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{
    WRITER, chain, project,
    pty::{self, Terminal},
    steady, transcript,
};

#[test]
fn usage_and_completions_need_no_project() {
    let project = project(WRITER);
    project.write(".cohort/config/models.yaml", "not: [valid");
    for args in [&[][..], &["help"], &["--help"]] {
        let usage = project.cohort(args).expect(0).stdout;
        assert!(
            usage.contains("Usage: cohort") && usage.contains("resume"),
            "{usage}"
        );
    }
    let script = project.cohort(&["completions", "bash"]).expect(0).stdout;
    project.write("complete.bash", script + "complete -p cohort");
    let loaded = Ran::of(project.command("bash").arg("complete.bash")).expect(0);
    assert!(loaded.stdout.contains("-F _cohort"), "{loaded:?}");
}

#[test]
fn a_run_lands_and_can_be_looked_at() {
    let project = project(WRITER);
    let plan = project.plan(chain(&["one", "two"]));
    assert_snapshot!(transcript(&project, &["run", "--yes", "--plan", &plan]), @r"
    RUN
    TIME run: preflight
    TIME 2 checks passed on the base (Ns)
    TIME the plan ID is approved by --yes
    TIME run: running
    TIME one: worker starts attempt 1 (script)
    TIME one: 1 check passed on the change (Ns)
    TIME one: 1 check passed on the merge (Ns)
    TIME one: done
    TIME two: worker starts attempt 1 (script)
    TIME two: 1 check passed on the change (Ns)
    TIME two: 1 check passed on the merge (Ns)
    TIME two: done
    TIME 1 check passed before landing (Ns)
    TIME the landing ID is approved by --yes
    TIME landed on main as ID

    RUN has landed on main
      Tasks     2 of 2 done
      Cost      unknown

    Next
      cohort report  # see the evidence
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["status"]), @r"
    RUN has landed on main
      Tasks     2 of 2 done
      Cost      unknown

    Done
      one  Add one
      two  Add two

    Next
      cohort report  # see the evidence
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["status", "--json"]), @r#"
    {"runId":"RUN","state":"landed","baseBranch":"main","integrationBranch":"cohort/integration/RUN","landed":true,"costUsd":null,"costIncomplete":true,"counts":{"total":2,"pending":0,"active":0,"done":2,"failed":0,"blocked":0},"tasks":[{"id":"one","status":"done","attempts":1,"proof":"unknown","proofSummary":"the checks give no result for each test"},{"id":"two","status":"done","attempts":1,"proof":"unknown","proofSummary":"the checks give no result for each test"}]}
    --- exit 0
    "#);
    assert_snapshot!(transcript(&project, &["logs", "one"]), @r"
    TIME one: assigned
    TIME one: preparing its workspace
    TIME one: starting its agent
    TIME one: running
    TIME one: worker starts attempt 1 (script)
    TIME one: worker> Wrote the file.
    TIME one: worker> the turn ended
    TIME one: waiting to be checked
    TIME one: checking its work
    TIME one: 1 check passed on the change (Ns)
    TIME one: the checks give no result for each test
    TIME one: its work passed the checks
    TIME one: 1 check passed on the merge (Ns)
    TIME one: merged: ID
    TIME one: done
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["diff", "--stat"]), @r"
     one.txt | 1 +
     two.txt | 1 +
     2 files changed, 2 insertions(+)
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["diff", "two"]), @r"
    diff --git a/two.txt b/two.txt
    new file mode 100644
    index ID..ID
    --- /dev/null
    +++ b/two.txt
    @@ -0,0 +1 @@
    +two
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["diff", "--task", "two", "--stat"]), @r"
     two.txt | 1 +
     1 file changed, 1 insertion(+)
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["pause"]), @r"
    Nothing of RUN is running: its state is landed.
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["retry"]), @r"
    --- stderr
    error: RUN has no failed task. `cohort status` says what it needs
    --- exit 2
    ");
    assert_snapshot!(transcript(&project, &["cancel"]), @r"
    --- stderr
    error: RUN has already landed, so there is nothing to cancel
    --- exit 2
    ");
    assert!(
        project
            .cohort(&["gc", "--prune"])
            .expect(0)
            .stdout
            .contains("1 integration branch and")
    );
    assert_eq!(
        project.git(&["for-each-ref", "refs/heads/cohort", "refs/cohort/work"]),
        ""
    );
    assert_snapshot!(transcript(&project, &["gc"]), @r"
    Removed 0 workspaces, 0 session files, 0 integration branches and 0 kept attempts.
    --- exit 0
    ");
}

#[test]
fn a_log_is_found_by_run_task_or_worker() {
    let project = project(WRITER);
    let status = project.run(chain(&["one", "two"])).expect(0).json();
    let run = status["runId"].as_str().unwrap();
    let log = |args: &[&str]| -> Vec<Value> {
        let ran = project
            .cohort(&[&["logs", "--json"], args].concat())
            .expect(0);
        ran.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    let mut of_two = log(&[]);
    assert_eq!(of_two, log(&[run]));
    of_two.retain(|entry| entry["taskId"] == "two");
    assert_eq!(log(&["two"]), of_two);
    assert_eq!(log(&[run, "--task", "two"]), of_two);
    let worker = of_two
        .iter()
        .find_map(|entry| entry["workerId"].as_str())
        .unwrap();
    let of_worker = log(&[worker]);
    assert!(!of_worker.is_empty() && of_worker.iter().all(|entry| entry["workerId"] == worker));
    assert_snapshot!(transcript(&project, &["logs", "three"]), @r"
    --- stderr
    error: three is no run, no worker and no task of the latest run. `cohort status` lists the tasks
    --- exit 2
    ");
    assert_snapshot!(transcript(&project, &["logs", "--task", "three"]), @r"
    --- stderr
    error: the run has no task three. `cohort status` lists its tasks
    --- exit 2
    ");
}

#[test]
fn a_failed_task_is_explained_and_retried() {
    let project = project(&format!(
        r#"{WRITER}; [ -e "$SHARED/mended" ] && rm -f bad.txt || touch bad.txt"#
    ));
    let mut plan = chain(&["one", "two"]);
    plan["tasks"][0]["fileOwnership"] = json!([]);
    assert_snapshot!(transcript(&project, &["run", "--yes", "--plan", &project.plan(plan)]), @r#"
    RUN
    TIME run: preflight
    TIME 2 checks passed on the base (Ns)
    TIME the plan ID is approved by --yes
    TIME run: running
    TIME one: worker starts attempt 1 (script)
    TIME one: quick failed on the change (Ns)
    TIME one: refused: checks failed: quick
    TIME one: failed: checks failed: quick (after 1 attempt)
    TIME two: blocked: it depends on one, which failed

    RUN has failed
      Why       0 of 2 tasks are done. Failed: one
      Tasks     0 of 2 done, 1 failed, 1 blocked
      Cost      unknown

    Failed
      one  checks failed: quick (after 1 attempt) · blocks two
           Its agent says: Wrote the file.

    Blocked
      two  it depends on one, which failed

    Next
      cohort logs --task one         # see what went wrong
      cohort retry                   # try the failed tasks again
      cohort tell --task one "TEXT"  # try it again with a hint
      cohort drop --task one         # go on without it
    --- exit 1
    "#);
    assert!(
        project
            .cohort(&["logs", "one"])
            .expect(0)
            .stdout
            .contains("quick exited with 1\n           bad.txt")
    );
    assert_snapshot!(transcript(&project, &["retry", "--task", "two"]), @r"
    --- stderr
    error: task two is blocked, and only a failed task can be retried
    --- exit 2
    ");
    assert_snapshot!(transcript(&project, &["retry", "--task", "one"]), @r"
    Reopened 1 task. Go on with `cohort resume`.
    --- exit 0
    ");
    project.signal("mended");
    assert_eq!(
        project.cohort(&["resume", "--json"]).expect(0).json()["landed"],
        true
    );
}

#[test]
fn no_land_stops_on_a_branch_whose_diff_applies() {
    let project = project(
        r"printf 'a\r\n\033[1mb\f\r\n' > one.txt; printf '\0\377' > blob; printf 'caf\351\n' > latin",
    );
    let plan = project.plan(json!({"tasks": [{"id": "one", "prompt": "p"}]}));
    let ran = project
        .cohort(&["run", "--yes", "--no-land", "--json", "--plan", &plan])
        .expect(0);
    assert_eq!(
        (&ran.json()["state"], project.read("one.txt")),
        (&json!("finished"), None)
    );
    assert!(ran.stderr.contains("one: done"), "{ran:?}");
    let patch = cohort_testkit::output(&mut project.cohort_command(&["diff"])).stdout;
    fs::write(project.shared("patch"), patch).unwrap();
    project.git(&["apply", project.shared("patch").to_str().unwrap()]);
    assert_eq!(project.read("one.txt").unwrap(), "a\r\n\x1b[1mb\x0c\r\n");
    assert_eq!(
        ["blob", "latin"].map(|name| fs::read(project.dir.join(name)).unwrap()),
        [&b"\0\xff"[..], b"caf\xe9\n"]
    );
}

#[test]
fn a_live_run_is_followed_paused_and_cancelled_from_another_terminal() {
    let project = project(r#"echo "Thinking."; await never"#);
    let mut run = project.start(&[
        "run",
        "--yes",
        "--plan",
        &project.plan(chain(&["one", "two"])),
    ]);
    wait_until("the agent's output", || {
        project.cohort(&["status"]).stdout.contains("Thinking.")
    });
    assert_snapshot!(transcript(&project, &["status"]), @r"
    RUN is running
      Tasks     0 of 2 done, 1 active, 1 pending
      Cost      unknown

    Active
      one  working Ns unknown  Thinking.

    Pending
      two  Add two · waits for one

    Next
      cohort logs -f  # follow it
    --- exit 0
    ");
    let mut follower = Terminal::start(project.cohort_command(&["logs", "-f"]));
    follower.expect("Thinking.");
    assert_snapshot!(transcript(&project, &["pause"]), @r"
    Paused RUN. Go on with `cohort resume`.
    --- exit 0
    ");
    assert_eq!(run.wait(), Some(3));
    follower.expect("run: paused");
    follower.finish(0);
    assert_snapshot!(transcript(&project, &["cancel"]), @r"
    Cancelled RUN. Any work of it is kept under refs/cohort/.
    --- exit 0
    ");
    assert_snapshot!(transcript(&project, &["resume"]), @r"
    --- stderr
    error: RUN was cancelled and cannot go on. Its work is kept under refs/cohort/. Start a run with `cohort run`
    --- exit 2
    ");
}

#[test]
fn a_closed_pipe_stops_no_run_and_is_no_error() {
    let project = project(WRITER);
    let plan = project.plan(chain(&["one"]));
    let commands: [&[&str]; 6] = [
        &["run", "--yes", "--plan", &plan],
        &["status"],
        &["status", "--json"],
        &["logs"],
        &["diff"],
        &["completions", "zsh"],
    ];
    for args in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let (mut command, errors) = (project.cohort_command(args), project.shared("errors"));
        command
            .stdout(writer)
            .stderr(std::fs::File::create(errors).unwrap());
        assert_eq!(Background::start(&mut command).wait(), Some(0), "{args:?}");
        assert_eq!(project.shared_lines("errors"), [""; 0]);
    }
    assert_eq!(project.read("one.txt").unwrap(), "one\n");
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_reader_that_stalls_holds_no_run_up() {
    let project = project("touch bad.txt");
    // The lines of so many blocked tasks are more than a pipe holds.
    let blocked = (0..3_000)
        .map(|n| json!({"id": format!("behind-{n}"), "prompt": "p", "dependsOn": ["first"]}));
    let tasks: Vec<_> = [json!({"id": "first", "prompt": "p"})]
        .into_iter()
        .chain(blocked)
        .collect();
    let mut command = project.cohort_command(&[
        "run",
        "--yes",
        "--plan",
        &project.plan(json!({"tasks": tasks})),
    ]);
    let _run = Background(command.stdout(Stdio::piped()).spawn().unwrap());
    wait_until("the run's end", || {
        project.cohort(&["status"]).stdout.contains("has failed")
    });
}

#[test]
fn live_lines_fit_the_screen_and_leave_no_trace() {
    let project = project(&format!(
        r#"echo "Reading {}"; await go; {WRITER}"#,
        "長い".repeat(60)
    ));
    project.configure("orchestrator", json!({"worker": {"maxConcurrent": 10}}));
    let tasks: Vec<_> = (0..10)
        .map(|n| json!({"id": format!("t{n}"), "prompt": "p"}))
        .collect();
    let mut command = project.cohort_command(&[
        "run",
        "--yes",
        "--plan",
        &project.plan(json!({"tasks": tasks})),
    ]);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command);
    terminal
        .expect("Reading 長い")
        .expect("and 2 more")
        .expect("0/10 done");
    project.signal("go");
    let output = terminal.finish(0);
    assert_eq!(pty::without_colour(&output), output);
    let width = |line: &String| {
        line.chars()
            .map(|c| 1 + usize::from("長い".contains(c)))
            .sum::<usize>()
    };
    let frames = pty::frames(&output);
    assert!(frames.iter().flatten().any(|line| line.contains("working")));
    for frame in frames {
        assert!(
            frame.len() < pty::ROWS.into()
                && frame.iter().all(|line| width(line) < pty::COLUMNS.into()),
            "{frame:#?}"
        );
    }
    let lasting = steady(&project, &pty::lasting(&output));
    assert_eq!(
        (
            lasting.matches(": done\n").count(),
            lasting.contains("working")
        ),
        (10, false),
        "{lasting}"
    );
}
