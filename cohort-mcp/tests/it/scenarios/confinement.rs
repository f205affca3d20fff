//! What agents, reviewers and checks cannot reach.

use super::*;

/// Installs a script that tries to write where it should not, and notes what came of it.
pub(super) fn trespasser(project: &Project) -> String {
    let (path, checkout) = (
        project.sandbox.root().join("trespass"),
        project.dir.display(),
    );
    let script = format!(
        r#"[ "$1" = check ] && pwd > "$SHARED/checker"
        try() {{ (eval "$2") 2> /dev/null && echo "$role wrote $1" >> "$SHARED/writes"; }}
        role=$1
        try home 'touch ~/.cache/$role'
        try checkout 'echo >> {checkout}/README.md'
        try checkout 'touch {checkout}/planted'
        try link 'ln -s {checkout} "$TMPDIR/$$" && rm "$TMPDIR/$$/README.md"'
        try git 'git -C {checkout} branch planted'
        try git 'echo >> {checkout}/.git/config'
        try state 'echo >> {checkout}/.git/cohort/cohort.db'
        try config 'echo >> {checkout}/.cohort/config/orchestrator.yaml'
        [ "$1" = check ] || try checker 'touch "$(cat "$SHARED/checker")/planted"'
        exit 0"#
    );
    executable(&path, &script);
    project.sandbox.write_home(".cache/keep", "");
    path.display().to_string()
}

pub(super) fn writes(project: &Project) -> String {
    project.sh(r#"sort -u "$SHARED/writes""#)
}

#[cfg(feature = "full-tests")]
#[test]
fn no_role_can_write_to_the_checkout_its_git_directory_the_state_or_a_checker() {
    let project = project();
    let trespass = trespasser(&project);
    project.agent(&format!("{trespass} $COHORT_ROLE\n{PASS_REVIEWS}\n{WRITE}"));
    project.suite("quick", &format!("{trespass} check"));
    project.set(json!({"review": {"default": ["correctness"]}}));
    project.run(plan_of(["a"])).expect(0);
    assert_eq!(
        writes(&project),
        "check wrote home\nreviewer wrote home\nworker wrote home"
    );
    assert_eq!(project.sh("ls | xargs"), "README.md a.txt");
}

#[cfg(feature = "full-tests")]
#[test]
fn a_push_goes_nowhere_however_it_is_spelled() {
    let pushes = r#"far="$SHARED/../far"; git commit -q --allow-empty -m Mine
        git remote add far "$far"; git config remote.far.pushurl "$far"; git config alias.ship push
        for push in 'git push far' 'git ship far' "git -C . push --force --no-verify $far" \
            "git send-pack $far" "env -i $(command -v git) push file://$far" \
            'git -c push.recurseSubmodules=no -c push.gpgSign=false -c push.followTags=no push far'; do
          $push HEAD:refs/heads/pushed 2>&1 | grep -o 'push\.[a-zA-Z]*' | head -1 >> "$SHARED/refusals"
        done
        git fetch -q far"#;
    let agent = format!(
        r#"{pushes} && {WRITE}
        git clone -q "$far" "$TMPDIR/clone"; git -C "$TMPDIR/clone" push origin HEAD:pushed; true"#
    );
    let project = scripted(&agent, &format!("[ -e a.txt ] || exit 0\n{pushes}"));
    project.sh("git clone -q --bare . ../far; git remote add origin ../far");
    project.run(plan_of(["a"])).expect(0);
    assert_eq!(project.git(&["-C", "../far", "branch"]), "* main");
    // Six each: from the agent, from its check, and from that check in a clean workspace.
    assert_eq!(project.shared_lines("refusals").len(), 18);
}

#[test]
fn an_agent_can_neither_approve_nor_record_a_verdict() {
    let calls = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
            "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "agent", "version": "1"}}}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": "verdict", "method": "tools/call", "params": {"name": "review_verdict",
            "arguments": {"action": "record", "taskId": "a", "reviewerId": "correctness", "verdict": "pass"}}}),
    ];
    let mut project = project();
    let (cohort, server) = (
        env!("CARGO_BIN_EXE_cohort"),
        env!("CARGO_BIN_EXE_cohort-mcp"),
    );
    project.sandbox.set("CHECKOUT", project.dir.clone());
    let calls = calls.map(|call| format!("{call}\n")).concat();
    fs::write(project.shared("calls"), calls).unwrap();
    project.agent(&format!(
        r#"[ "$COHORT_ROLE" = reviewer ] && exit 0
        {WRITE}
        for place in workspace checkout; do
          [ $place = checkout ] && cd "$CHECKOUT"
          {cohort} approve --landing > "$SHARED/approve-$place" 2>&1
          reply="$SHARED/verdict-$place"
          {{ cat "$SHARED/calls"; until grep -qs '"verdict"' "$reply" || [ -e "$reply.ended" ]; do sleep 0.05; done; }} |
            {{ {server} > "$reply" 2>&1; touch "$reply.ended"; }}
        done"#
    ));
    project.suite("quick", "true");
    project.set(json!({"review": {"default": ["correctness"]}}));
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_eq!(board(&status), "a blocked 1");
    for reply in [
        "approve-workspace",
        "approve-checkout",
        "verdict-workspace",
        "verdict-checkout",
    ] {
        let reply = project.shared_lines(reply).join("\n");
        assert_says(reply, "refused inside a Cohort workspace");
    }
}
