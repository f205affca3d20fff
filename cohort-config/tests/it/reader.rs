use cohort_config::{closest, yaml};
use insta::assert_snapshot;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    tasks: Vec<Task>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Task {
    id: String,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    depends_on: Vec<String>,
}

fn plan(text: &str) -> Result<Plan, String> {
    yaml::parse(text, "plan").map_err(|error| error.to_string())
}

#[test]
fn scalars_are_text_as_typed() {
    let tasks = plan("tasks:\n- id: 1.10\n  prompt: ${HOME}\n  dependsOn: 0x1F\n-\n- {id: True, prompt: , dependsOn: [007, 1e3]}").unwrap().tasks;
    assert_eq!(
        (&*tasks[0].id, &*tasks[0].prompt, &*tasks[1].id),
        ("1.10", "${HOME}", "True")
    );
    assert_eq!(
        [&tasks[0].depends_on[..], &tasks[1].depends_on].concat(),
        ["0x1F", "007", "1e3"]
    );
}

#[test]
fn json_reads_like_yaml() {
    let expected = plan("tasks: [{id: 1, prompt: 😀}]").unwrap();
    assert_eq!(
        plan("\u{feff}{\n\t\"tasks\": [{\"id\": 1, \"prompt\": \"\\ud83d\\ude00\"},null]}")
            .unwrap(),
        expected
    );
    let value = json!({ "$schema": "", "tasks": [{ "id": 1, "prompt": "😀", "dependsOn": null }] });
    assert_eq!(
        yaml::from_json::<Plan>(value, "arguments").unwrap(),
        expected
    );
}

#[test]
fn errors_name_the_line_and_key() {
    let texts = [
        "tasks:\n- id: a\n- id: b\n  depends_on: [a]",
        "{\"tasks\": [\n{\"id\": \"a\"},\n{\"prompt\": \"\"}]}",
        "",
    ];
    assert_snapshot!(texts.map(|text| plan(text).unwrap_err()).join("\n"), @r"
    plan:4: tasks[1].depends_on: unknown key; did you mean `dependsOn`?
    plan:3: tasks[1]: the key `id` is required
    plan: the key `tasks` is required
    ");
}

#[test]
fn damage_from_pasting_is_named() {
    assert!(
        plan("```yaml\ntasks: []\n```")
            .unwrap_err()
            .contains("Markdown fence")
    );
    assert!(
        plan("tasks:\n- id:\u{a0}a\n  prompt: b")
            .unwrap_err()
            .contains("no-break space")
    );
}

#[test]
fn ten_thousand_tasks_are_accepted_even_with_open_brackets_in_their_prompts() {
    let tasks: String = (0..10_000)
        .map(|n| format!("- id: {n}\n  prompt: finish fn f() {{\n"))
        .collect();
    assert_eq!(
        plan(&format!("tasks:\n{tasks}")).unwrap().tasks[9_999].id,
        "9999"
    );
}

#[test]
fn input_past_the_limits_is_refused() {
    let refusal = |text: &str| yaml::parse::<Value>(text, "plan").unwrap_err().to_string();
    assert!(refusal(&"[".repeat(1 << 20)).contains("64 levels"));
    assert!(refusal(&"{a: ".repeat(1 << 18)).contains("64 levels"));
    assert!(refusal("&a [*a]").contains("64 levels"));
    assert!(refusal(&" ".repeat((32 << 20) + 1)).contains("32 MiB"));
    let json = format!("[{}1]", "1,".repeat(2_000_000));
    for text in [json, "-\n".repeat(15 << 20)] {
        assert_eq!(
            refusal(&text),
            "plan: is over the limit of 2000000 keys and values"
        );
    }

    let repeated = format!(
        "x-a: &a {}\nx-b: [{}]",
        "x".repeat(10_000),
        "*a,".repeat(1000)
    );
    assert!(
        crate::load(&[("agents.yaml", &repeated)], &[])
            .unwrap_err()
            .contains("too many values")
    );
}

#[test]
fn only_near_words_are_suggested() {
    let known = ["timeoutMs", "name", "command"];
    assert_eq!(
        ["timeout", "nmae", "Command", "run"].map(|word| closest(word, known)),
        [Some("timeoutMs"), Some("name"), Some("command"), None]
    );
}
