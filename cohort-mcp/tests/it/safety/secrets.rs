//! Keys do not land, and ordinary settings are not taken for keys. Every value here is a dummy.

use super::*;

const KEY: &str = "sk-dummy-0123456789abcdef";
const SETTINGS: &str = "DATABASE_URL=postgres://app:dummyPw4242@db.example.invalid/app
PAY_SECRET=dummy_pay_9876
MAILER=mk_dummy0123456789abcdefXYZ
TOKEN_TTL=15minutes
API_KEY_HEADER=X-Service-Api-Key-V2
MODEL=some-model-4-5-20250929
SESSION_SECRET=change-me-before-you-deploy
";

fn with_secrets(agent: &str) -> Project {
    let mut project = scripted(agent, "true");
    project.sandbox.set("MY_API_KEY", KEY);
    project.write(".gitignore", ".env\n.env.local\n");
    project.write(
        ".env.example",
        "SESSION_SECRET=change-me-before-you-deploy\n",
    );
    project.write("web/index.html", "").commit("Configure");
    project.write(".env", SETTINGS);
    project.write("web/.env.local", "WEB_TOKEN=dummy_web_5555\n");
    project
}

#[test]
fn a_key_is_refused_in_whatever_file_it_is() {
    let agent = r#"case $COHORT_TASK_ID in
        binary) printf 'db\0%s\0' "$MY_API_KEY" > cache.db ;;
        large) { head -c 20000000 /dev/zero; echo "$MY_API_KEY"; } > large.bin ;;
        link) ln -s "$MY_API_KEY" link ;;
        name) touch "$MY_API_KEY" ;;
        url) grep DATABASE_URL "$CHECKOUT/.env" > url.txt ;;
        named) grep PAY_SECRET "$CHECKOUT/.env" > named.txt ;;
        random) grep MAILER "$CHECKOUT/.env" > random.txt ;;
        nested) cp "$CHECKOUT/web/.env.local" nested.txt ;;
    esac"#;
    let cases = [
        ("binary", "MY_API_KEY"),
        ("large", "MY_API_KEY"),
        ("link", "MY_API_KEY"),
        ("name", "MY_API_KEY"),
        ("url", "DATABASE_URL"),
        ("named", "PAY_SECRET"),
        ("random", "MAILER"),
        ("nested", "WEB_TOKEN"),
    ];
    let project = with_secrets(agent);
    let status = project
        .run(plan_of(cases.map(|(id, _)| id)))
        .expect(1)
        .json();
    for (task, (_, name)) in status["tasks"].as_array().unwrap().iter().zip(cases) {
        assert_says(&task["reason"], &format!("secret value of ${{{name}}}"));
    }
    assert!(!status.to_string().contains("dummy"), "{status:#}");
}

#[test]
fn settings_and_keys_that_were_there_before_may_land() {
    let agent = r#"grep -E 'TTL|HEADER|MODEL|SESSION' "$CHECKOUT/.env" > a.txt
        mv old.txt moved.txt; echo more >> moved.txt"#;
    let project = with_secrets(agent);
    project.write("old.txt", format!("{KEY}\n")).commit("Slip");
    project.run(plan_of(["a"])).expect(0);
    assert_says(project.read("a.txt").unwrap(), "15minutes");
}

#[test]
fn pruning_drops_a_refused_key_and_keeps_other_work() {
    let agent = r#"case $COHORT_TASK_ID in
        leaks) echo "$MY_API_KEY" > a.txt ;;
        commits) echo "$MY_API_KEY" > b.txt; git add -A; git commit -qm Slip; echo mended > b.txt; exit 1 ;;
        fails) echo precious > c.txt; exit 1 ;;
    esac"#;
    let project = with_secrets(agent);
    project
        .run(plan_of(["leaks", "commits", "fails"]))
        .expect(1);
    let history = || project.git(&["log", "--patch", "-m", "--text", "--all"]);
    project.cohort(&["cancel"]).expect(0);
    project.cohort(&["gc"]).expect(0);
    assert_says(history(), KEY);
    let said = project.cohort(&["gc", "--prune"]).expect(0).stdout;
    assert_says(said, "git gc --prune=now");
    assert!(!history().contains(KEY));
    assert_says(history(), "precious");
}
