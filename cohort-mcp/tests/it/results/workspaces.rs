//! A workspace shows what the checkout would, and a task's change is what its agent did.

use super::*;

#[test]
fn read_only_folders_neither_come_back_nor_stop_collection() {
    let project = scripted(OBEDIENT, "true");
    project
        .set(json!({"worker": {"maxConcurrent": 1}}))
        .write(".gitignore", "modules\n")
        .commit("Ignore modules");
    let sealed = |name| format!("mkdir -p {name}/in; touch {name}/in/sealed; chmod -R a-w {name}");
    let plan = project.plan(json!({"tasks": [
        step("fetch", &format!("{}; touch fetched", sealed("modules")), &[]),
        step("add", &sealed("data"), &["fetch"]),
        step("delete", "chmod -R u+w data; rm -r data", &["add"]),
        step("last", "touch last", &["delete"]),
    ]}));
    as_a_user(&project, &["run", "--yes", "--plan", &plan]).expect(0);
    assert_eq!(
        project.sh("git ls-files | grep -v cohort | xargs"),
        ".gitignore README.md fetched last"
    );
    as_a_user(&project, &["gc"]).expect(0);
    assert!(project.copies_of("sealed").is_empty());
}

#[test]
fn checks_and_agents_see_tags_and_remote_branches() {
    let asks =
        "git describe | grep ^v1.4 && git diff --stat origin/HEAD... && git merge-base main @";
    let project = scripted(&format!("{asks} && {WRITE}"), asks);
    project.sh("git tag -am Release v1.4; git clone -q --bare . ../origin
        git remote add origin ../origin; git fetch -q; git remote set-head origin main");
    assert_eq!(
        board(&project.run(plan_of(["a"])).expect(0).json()),
        "a done 1"
    );
}

#[test]
fn a_file_stored_with_other_line_endings_is_not_a_change() {
    let touch = "touch -t 200101010000 dos.md";
    let project = scripted(&format!("{touch}; {WRITE}"), touch);
    project
        .write("dos.md", "one\r\ntwo\r\n")
        .commit("Add a file");
    project
        .sh("echo '*.md text eol=lf' > .gitattributes; git add .gitattributes; git commit -qm LF");
    let tasks = json!([{"id": "a", "prompt": "Go", "fileOwnership": ["a.txt"]}]);
    project.run(json!({"tasks": tasks})).expect(0);
    assert_eq!(
        project.git(&["diff", "--name-only", "main~", "main"]),
        "a.txt"
    );
}

#[test]
fn a_file_from_the_set_up_lands_only_if_the_agent_edits_it() {
    let project = scripted("echo pinned >> edited.lock", "true");
    let setup =
        "for name in edited untouched; do [ -e $name.lock ] || echo made > $name.lock; done";
    project.set(json!({"worktree": {"setup": setup}}));
    project.run(plan_of(["a"])).expect(0);
    assert_eq!(project.read("edited.lock").unwrap(), "made\npinned\n");
    assert_eq!(project.read("untouched.lock"), None);
}

#[test]
fn a_project_in_a_folder_that_cannot_be_written_runs() {
    let mut project = scripted(WRITE, "true");
    let plan = project.plan(plan_of(["a"]));
    move_to(&mut project, "sealed/app");
    project.sh("chmod a-w ..");
    let ran = as_a_user(&project, &["run", "--yes", "--plan", &plan]);
    project.sh("chmod u+w ..");
    ran.expect(0);
    assert_eq!(project.read("a.txt").unwrap(), "a\n");
    assert_eq!(project.sh("ls .."), "app");
}

#[test]
fn a_lock_file_that_the_set_up_writes_for_the_agents_manifest_can_be_committed() {
    let lock = "cp package.json package-lock.json";
    let project = scripted(
        "echo '{\"version\": 2}' > package.json; [ ! -e $SHARED/again ] || cp package.json package-lock.json",
        lock,
    );
    project
        .set(json!({"worktree": {"setup": lock}, "worker": {"maxRepairs": 0}}))
        .write("package.json", "{}\n")
        .write("package-lock.json", "{}\n")
        .commit("Add a package");
    project.run(plan_of(["a"])).expect(1);
    project.signal("again");
    project.show("retry");
    project.resume().expect(0);
    assert_says(project.read("package-lock.json").unwrap(), "version");
}
