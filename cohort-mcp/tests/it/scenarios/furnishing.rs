//! What a workspace needs beyond the commit: ignored files, dependencies and a port.

use std::time::Duration;

use cohort_engine::{Clock, Request, Source};
use cohort_mcp::{Cohort, worker::async_trait};
use cohort_testkit::in_time;

use super::*;

fn with_env_file(agent: &str, check: &str) -> Project {
    let project = scripted(agent, check);
    project.sh("echo .env > .gitignore; echo MODE=dummy-value > .env");
    project.commit("Ignore .env");
    project
}

#[test]
fn an_ignored_file_that_a_check_needs_is_named_until_it_is_declared() {
    let agent = format!("test -f .env && {WRITE}; git add -f .env; git commit -qm Oops");
    let project = with_env_file(&agent, "test -f .env");
    let refusal = output(project.run(plan_of(["a"])).expect(2));
    assert_says(&refusal, "ignored files: .env");
    assert_says(&refusal, "worktree.copy");

    project.set(json!({"worktree": {"copy": [".env"]}}));
    assert_eq!(board(&project.resume().expect(0).json()), "a done 1");
    assert_eq!(project.git(&["log", "--all", "--", ".env"]), "");
}

#[test]
fn only_declared_files_are_copied_and_no_copy_outlasts_the_run() {
    let check = "test -f .env && test ! -e .env.production";
    let project = with_env_file(&format!("{check} && {WRITE}"), check);
    project.sh("echo '.env*' > .git/info/exclude; echo A=b > .env.production");
    project.set(json!({"worktree": {"copy": [".env"]}}));
    project.run(plan_of(["a", "b"])).expect(0);
    assert_eq!(project.copies_of(".env"), [] as [PathBuf; 0]);
    assert_eq!(project.copies_of(".env.production"), [] as [PathBuf; 0]);
}

#[test]
fn a_tracked_path_cannot_be_declared_as_a_copy() {
    let project = scripted("echo edited > data/schema.sql", "true");
    project.write("data/schema.sql", "old").commit("Add data");
    project.set(json!({"worktree": {"copy": ["data/"]}}));
    let refusal = output(project.run(plan_of(["a"])).expect(2));
    assert_says(refusal, "worktree.copy names data, which git tracks");
}

/// A clock that waits out no backoff.
struct Hasty;

#[async_trait]
impl Clock for Hasty {
    async fn sleep(&self, _: Duration) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn set_up_runs_for_agents_and_checks_and_its_failure_costs_no_attempt() {
    let project = scripted(&format!("test -f deps/lib && {WRITE}"), "test -f deps/lib");
    project.write(".gitignore", "deps\n").commit("Ignore deps");
    let setup = r#"[ -n "$COHORT_TASK_ID" ] && mkdir "$SHARED/failed" && exit 1
        mkdir -p deps && touch deps/lib"#;
    project.set(json!({"worktree": {"setup": setup}}));
    let builder = Cohort::builder().project(&project.dir).clock(Hasty);
    let server = builder.env(project.sandbox.env()).build().unwrap();
    let plan = serde_json::from_value(plan_of(["a"])).unwrap();
    let mut request = Request::new(Source::Plan(plan));
    request.options.yes = true;
    let run = server.engine().start(request).await.unwrap();
    let supervising = server.engine().supervise(&run.id);
    in_time("the run", supervising).await.unwrap();

    let status = project.status();
    assert_eq!(status["landed"], true);
    assert!(project.shared("failed").exists());
    assert_eq!(board(&status), "a done 1");
    assert!(!project.dir.join("deps").exists());
}

#[test]
fn an_agent_cannot_change_the_original_of_a_copied_folder_or_the_checkers_copy() {
    let agent = format!("echo patched >> deps/lib && {WRITE}");
    let project = scripted(&agent, "! grep patched deps/lib && test -f deps/lib");
    project.sh("echo deps > .gitignore; mkdir deps; echo original > deps/lib");
    project.commit("Ignore deps");
    project.set(json!({"worktree": {"copy": ["deps"]}}));
    project.run(plan_of(["a"])).expect(0);
    assert_eq!(project.read("deps/lib").unwrap(), "original\n");
    project.show("gc");
    assert_eq!(project.copies_of("deps/lib"), [] as [PathBuf; 0]);
}

#[test]
fn a_copied_folder_follows_its_original_and_its_links_stay_in_the_workspace() {
    let project = scripted(
        WRITE,
        r#"cat deps/version >> "$SHARED/seen"; test ! -e deps/app/b.txt"#,
    );
    project
        .sh(r#"echo deps > .gitignore; mkdir deps; echo 1 > deps/version; ln -s "$PWD" deps/app"#);
    project.commit("Ignore deps");
    project.set(json!({"worktree": {"copy": ["deps"]}, "worker": {"maxRepairs": 0}}));
    project.run(plan_of(["a"])).expect(0);
    project.write("deps/version", "2.0\n");
    let status = project.run(plan_of(["b"])).expect(1).json();
    assert_says(reason(&status, "b"), "checks failed");
    let mut seen = project.shared_lines("seen");
    seen.dedup();
    assert_eq!(seen, ["1", "2.0"]);
}

#[test]
fn a_reused_workspace_has_the_newest_work_and_no_leftovers() {
    let agent = r#"echo "$COHORT_TASK_ID $PWD" >> "$SHARED/places"
        case $COHORT_TASK_ID in
          a) git switch -qc stray; git config user.name Stray; echo a > a.txt ;;
          failing) echo junk > junk.txt; echo edited >> README.md; exit 1 ;;
          *) echo $(ls) $(git status -s) $(git branch --list stray) $(git config user.name) \
               > "$COHORT_TASK_ID.seen" ;;
        esac"#;
    let project = scripted(agent, "true");
    project.set(json!({"worker": {"maxConcurrent": 1, "maxRepairs": 0}}));
    project.run(plan_of(["failing"])).expect(1);
    let plan = json!({"tasks": [card("a", &[]), card("b", &["a"]), card("c", &["b"])]});
    project.run(plan).expect(0);
    assert_eq!(project.read("b.seen").unwrap(), "README.md a.txt Test\n");
    assert_eq!(
        project.read("c.seen").unwrap(),
        "README.md a.txt b.seen Test\n"
    );
    assert_eq!(project.read("README.md").unwrap(), "A project.\n");
    let places = project.sh(r#"cut -d' ' -f2 "$SHARED/places" | sort -u | wc -l"#);
    assert!(places.trim().parse::<u32>().unwrap() <= 2);
}

#[cfg(feature = "full-tests")]
#[test]
fn checks_that_run_together_each_have_a_port_of_their_own() {
    let serve = r#"
import os, socket, time
task, shared = os.environ.get("COHORT_TASK_ID"), os.environ["SHARED"]
if task:
    address = ("127.0.0.1", int(os.environ["COHORT_PORT"]))
    server = socket.create_server(address)
    open(f"{shared}/{task}", "w").close()
    while len(os.listdir(shared)) < 4:
        time.sleep(0.05)
    client = socket.create_connection(address)
    server.accept()[0].send(task.encode())
    assert client.recv(9).decode() == task
"#;
    let project = scripted(WRITE, "python3 serve.py");
    project.write("serve.py", serve).commit("Add a server");
    project.set(json!({"worker": {"maxConcurrent": 4}, "checks": {"maxConcurrent": 4}}));
    let status = project.run(plan_of(["a", "b", "c", "d"])).expect(0).json();
    assert_eq!(board(&status), "a done 1, b done 1, c done 1, d done 1");
    assert_eq!(files_in(&project.shared("")).len(), 4);
}
