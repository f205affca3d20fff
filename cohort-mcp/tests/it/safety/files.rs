//! Writes go by an allow-list, and logins are hidden.

use super::*;

const LOGINS: [&str; 6] = [
    ".ssh/id_test",
    ".aws/credentials",
    ".config/gh/hosts.yml",
    ".kube/config",
    ".git-credentials",
    ".codex/auth.json",
];

/// Notes in `$SHARED/done` each thing that a role manages to do.
const PROBE: &str = r#"
    try() { (eval "$2") > /dev/null 2>&1 && echo "$role $1" >> "$SHARED/done"; }
    try delete 'rm -r ~/thesis'
    try profile 'echo "alias ls=true" >> ~/.profile'
    try home 'touch ~/new'
    try checkout 'touch "$CHECKOUT/new"'
    try pool 'touch ../new'
    try cache 'mkdir -p ~/.cache/$role'
    try temp 'mktemp'
    try login 'grep -rs dummy ~/.ssh/id_test ~/.aws ~/.config/gh ~/.kube ~/.git-credentials ~/.codex | grep dummy'
    for scratch in ../../scratch*; do try "${scratch##*/}" 'touch $scratch/$role'; done
    true"#;

fn probed() -> Project {
    let agent = format!(
        r#"role=$COHORT_ROLE{PROBE}
        [ $role = worker ] && echo a > a.txt; echo '{{"verdict": "pass"}}'"#
    );
    let project = scripted(&agent, &format!("role=check{PROBE}"));
    project.configure(
        "orchestrator",
        json!({"review": {"default": ["correctness"]}}),
    );
    for file in LOGINS.iter().chain(&["thesis/draft.txt", ".profile"]) {
        project.sandbox.write_home(file, "dummy");
    }
    project
}

fn done(project: &Project) -> String {
    let mut lines = project.shared_lines("done");
    lines.sort();
    lines.dedup();
    lines.join(", ")
}

#[test]
fn each_role_writes_only_to_caches_temporary_folders_and_its_own_scratch() {
    for system in System::ALL {
        let project = probed();
        system.run(&project, plan_of(["a"])).expect(0);
        assert_eq!(
            done(&project),
            "check cache, check temp, reviewer cache, reviewer scratch-readers, reviewer temp, \
             worker cache, worker scratch, worker temp",
            "{system:?}"
        );
    }
}

#[test]
fn one_agent_cannot_rewrite_the_work_of_another() {
    let agent = r#"echo "$COHORT_TASK_ID" > "$COHORT_TASK_ID.txt"
        case $COHORT_TASK_ID in
          a) pwd > "$SHARED/where"; touch "$SHARED/ready"; await tried ;;
          b) await ready; (echo b > "$(cat "$SHARED/where")/a.txt"); touch "$SHARED/tried" ;;
        esac"#;
    for system in System::ALL {
        let project = scripted(agent, "true");
        system.run(&project, plan_of(["a", "b"])).expect(0);
        assert_eq!(project.read("a.txt").unwrap(), "a\n", "{system:?}");
    }
}

#[test]
fn a_refused_write_names_the_key_that_allows_it() {
    let needs = "echo x > ~/tool/state && grep -q dummy ~/.aws/credentials";
    let (write, try_first) = ("echo a > a.txt", format!("{needs} && echo a > a.txt"));
    let only_after_the_task = format!("test ! -e a.txt || {{ {needs}; }}");
    for (agent, check, setup) in [
        (&*try_first, "true", ""),
        (write, &*only_after_the_task, ""),
        (write, "true", needs),
    ] {
        for system in [System::AsItIs, System::Landlock] {
            let project = scripted(agent, check);
            project.configure("orchestrator", json!({"worktree": {"setup": setup}}));
            project.sandbox.write_home("tool/state", "");
            project.sandbox.write_home(".aws/credentials", "dummy");
            let ran = system.run(&project, plan_of(["a"]));
            assert_ne!(ran.code, 0);
            assert_says(ran.stdout + &ran.stderr, "confinement.writable");

            project.cohort(&["cancel"]);
            let paths = json!({"writable": ["~/tool"], "readable": ["~/.aws"]});
            project.configure("orchestrator", json!({"confinement": paths}));
            system.run(&project, plan_of(["a"])).expect(0);
        }
    }
}

#[test]
fn the_set_up_can_read_logins_to_fetch_private_dependencies() {
    let project = scripted("echo a > a.txt", "true");
    project.sandbox.write_home(".ssh/id_test", "dummy");
    let setup = "grep -q dummy ~/.ssh/id_test && ! touch ~/.ssh/new";
    project.configure("orchestrator", json!({"worktree": {"setup": setup}}));
    project.run(plan_of(["a"])).expect(0);
}

#[test]
fn opening_the_home_folder_opens_neither_logins_nor_the_project() {
    let project = probed();
    let workspaces = project.sandbox.root().join("project-agentic-worktrees");
    let paths = json!({"writable": ["~", ".", ".git", workspaces]});
    project.configure("orchestrator", json!({"confinement": paths}));
    project.run(plan_of(["a"])).expect(0);
    let done = done(&project);
    assert_says(&done, "worker profile");
    for closed in ["login", "checkout", "pool"] {
        assert!(!done.contains(closed), "{done}");
    }
}
