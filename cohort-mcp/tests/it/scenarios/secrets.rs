//! Keys that agents, checks and reviewers print go no further.

use super::*;

/// Every planted value has this in it, and nothing else does.
const MARK: &str = "5ecre7";

#[test]
fn planted_keys_reach_no_log_report_reply_or_stored_file() {
    let agent = r#"keys="$ANTHROPIC_API_KEY $DATABASE"
        keys="$keys $(. "$SHARED/../project/.env"; echo $STRIPE $MAILER)"
        echo "said $keys"; echo "complained $keys" >&2
        case $COHORT_ROLE-$COHORT_TASK_ID-$COHORT_ATTEMPT in
          worker-crashes-1) printf '%s %01983d' "$ANTHROPIC_API_KEY" 0 >&2; exit 1 ;; # cut inside the key
          worker-crashes-*) exit 1 ;;
          worker-a-1) touch broken ;;
          worker-*) rm -f broken; echo "$COHORT_ATTEMPT" > a.txt ;;
          reviewer-a-2) echo '{"verdict": "revise", "summary": "'$keys'",
            "findings": [{"severity": "major", "file": "'$keys'", "note": "found '$keys'"}]}' ;;
          *) echo '{"verdict": "pass", "summary": "'$keys'"}' ;;
        esac"#;
    let check = r#". ./.env; echo "checked ${DATABASE} $ANTHROPIC_API_KEY $STRIPE $MAILER"; test ! -e broken"#;
    let mut project = scripted(agent, check);
    project
        .sandbox
        .set("ANTHROPIC_API_KEY", format!("sk-{MARK}-provider"));
    project
        .sandbox
        .set("DATABASE", format!("postgres://app:{MARK}@db/app"));
    project.set(json!({"worktree": {"copy": [".env"]}, "review": {"default": ["correctness"]}}));
    let settings = format!("STRIPE=\"sk_{MARK}_copied\"\nexport MAILER=mail-{MARK} # staging\n");
    project.write(".env", settings);
    project.write(".gitignore", ".env\n").commit("Configure");

    let ran = project.run(plan_of(["a", "crashes"])).expect(1);
    assert_eq!(board(&ran.json()), "a done 3, crashes failed 3");
    let mut shown = vec![
        output(ran),
        output(project.cohort(&["approve", "--landing"])),
    ];
    let commands = [
        "status",
        "status --json",
        "logs",
        "logs --json",
        "diff",
        "report",
        "config",
    ];
    shown.extend(commands.map(|command| project.show(command)));
    shown.push(project.sh("git cat-file --batch-all-objects --batch"));
    let mut host = project.mcp();
    let workers = host.call("list_workers", json!({}));
    let logs = workers["workers"].as_array().unwrap().iter();
    let logs = logs.map(|worker| ("stream_worker_log", json!({"workerId": worker["workerId"]})));
    let verdicts = ("review_verdict", json!({"action": "get", "taskId": "a"}));
    let suite = ("run_check_suite", json!({"suiteName": "quick"}));
    for (tool, arguments) in logs.chain([verdicts, suite, ("run_report", json!({}))]) {
        shown.push(host.call(tool, arguments).to_string());
    }
    shown.push(workers.to_string());

    let shown = shown.join("\n");
    for source in ["said", "complained", "found"] {
        assert_says(
            &shown,
            &format!("{source} ${{ANTHROPIC_API_KEY}} ${{DATABASE}}"),
        );
    }
    assert_says(&shown, "checked ${DATABASE} ${ANTHROPIC_API_KEY} ${STRIPE}");
    assert_eq!(shown.lines().find(|line| line.contains(MARK)), None);
    let mut holders = files_in(project.sandbox.root());
    holders.retain(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(MARK));
    assert_eq!(holders, [project.dir.join(".env")]);
}
