use std::{fs, thread};

use cohort_worker::{
    AgentDefinition, AgentFileError, AgentFiles, AgentMode, PermissionAction, Specialist,
};
use proptest::prelude::*;
use serde_json::json;

use crate::support::seeded;

fn parse(text: &str) -> AgentDefinition {
    AgentDefinition::parse("a", text).unwrap()
}

fn specialist(id: &str) -> Specialist {
    Specialist {
        id: id.into(),
        role: "DBA".into(),
        description: "Use for: schemas".into(),
        system_prompt: "You tune queries.".into(),
        ..Specialist::default()
    }
}

#[test]
fn reads_a_file_however_it_was_saved() {
    let clean = "---\ndescription: Use when: the schema changes\nmode: all\nmodel:\n\
        base: &base\n  temperature: 0.2\n<<: *base\ntop_p: 0.5\nmaxSteps: 9\n\
        permission:\n  bash:\n    \"*\": allow\n    rm *: deny\n---\n\nOne.\n---\nTwo.\n";
    let agent = parse(clean);
    assert_eq!(
        agent.description.as_deref(),
        Some("Use when: the schema changes")
    );
    assert_eq!((agent.temperature, agent.steps), (Some(0.2), Some(9)));
    assert_eq!((agent.mode, &agent.model), (Some(AgentMode::All), &None));
    assert_eq!(
        agent.permission["bash"],
        json!({"*": "allow", "rm *": "deny"})
    );
    assert_eq!(agent.other["top_p"], 0.5);
    assert_eq!(agent.prompt, "One.\n---\nTwo.");
    let windows = format!("\u{feff}\n{}", clean.replace('\n', "\r\n"));
    assert_eq!(parse(&windows), agent);
    for bare in ["Hi", "---\n---\nHi", "--- \n# nothing\n---\nHi\n"] {
        assert_eq!(parse(bare), parse("Hi\n"));
    }
}

#[test]
fn names_what_is_wrong() {
    let huge = "x".repeat((1 << 20) + 1);
    let texts = [
        "---\nmodel: a\n",
        "---\n- a\n---",
        "---\nsteps: 0\n---",
        "---\nmode: boss\n---",
        "---\npermission:\n  edit: never\n---",
        "---\nmodel: a\nmodel: b\n---",
        &huge,
    ];
    let problems = texts.map(|text| AgentDefinition::parse("a", text).unwrap_err().to_string());
    insta::assert_snapshot!(problems.join("\n"), @r#"
    agent file a.md: its front matter never ends; close it with a line of `---`
    agent file a.md: its front matter must be lines of `key: value`
    agent file a.md: `steps`: invalid value: integer `0`, expected a nonzero u32
    agent file a.md: `mode`: unknown variant `boss`, expected one of `subagent`, `primary`, `all`
    agent file a.md: `permission.edit` must be allow, ask or deny, or a map from patterns to those
    agent file a.md: its front matter is not YAML: duplicate entry with key "model" at line 2 column 1
    agent file a.md: it is larger than 1 MiB; shorten it
    "#);
}

#[test]
fn small_front_matter_that_would_take_gigabytes_or_seconds_is_refused() {
    let aliases = "*b, ".repeat(200);
    let bomb = |a: &str| format!("a: &a {a}\nb: &b [{}]\nc: [{aliases}]", "*a,".repeat(2_000));
    for (front_matter, problem) in [
        (bomb(&"x".repeat(15_000)), "expand to more than 1 MiB"),
        (
            bomb(&format!("!tag [{}]", "1,".repeat(6_000))),
            "expand to more than 1 MiB",
        ),
        (
            format!("a: {}", "[".repeat(32_000)),
            "more than 1,000 brackets",
        ),
    ] {
        let error = AgentDefinition::parse("a", &format!("---\n{front_matter}\n---")).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn a_generated_file_ends_with_the_deny_floor() {
    let project = cohort_testkit::scratch();
    let mut spec = specialist("dba");
    let allowed = ["git push origin", "git push*", "*"];
    spec.permission = allowed
        .map(|key| (key.into(), PermissionAction::Allow))
        .into();
    let files = AgentFiles::new(project.path());
    let path = files.generate(&spec, &["git push*".into()], 5).unwrap();
    assert_eq!(path, project.path().join(".opencode/agent/dba.md"));
    insta::assert_snapshot!(fs::read_to_string(path).unwrap(), @r"
    ---
    description: 'Use for: schemas'
    role: DBA
    mode: subagent
    generatedBy: cohort
    permission:
      '*': allow
      git push*: deny
    ---

    You tune queries.
    ");
}

#[test]
fn hand_written_files_are_not_counted_replaced_or_retired() {
    let project = cohort_testkit::scratch();
    let folder = project.path().join(".opencode/agents");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("mine.md"), "Mine.").unwrap();
    fs::write(folder.join("broken.md"), "---\n").unwrap();
    let files = AgentFiles::new(project.path());
    let generate = |id| files.generate(&specialist(id), &[], 1);
    assert!(matches!(generate("mine"), Err(AgentFileError::Exists(_))));
    generate("one").unwrap();
    assert!(matches!(
        generate("two"),
        Err(AgentFileError::CapReached(1))
    ));
    let listed = files.list().unwrap();
    let listed: Vec<_> = listed
        .iter()
        .map(|e| (&*e.id, e.generated, e.problem.is_some()))
        .collect();
    assert_eq!(
        listed,
        [
            ("broken", false, true),
            ("mine", false, false),
            ("one", true, false)
        ]
    );
    let retired = ["mine", "one", "one"].map(|id| files.retire(id).unwrap());
    assert_eq!(retired, [false, true, false]);
    assert_eq!(files.load("mine").unwrap().unwrap().prompt, "Mine.");
    for id in ["../mine", "", "..", "/mine"] {
        assert!(matches!(files.load(id), Err(AgentFileError::InvalidId(_))));
        assert!(generate(id).is_err());
    }
}

#[test]
fn the_cap_holds_under_a_race() {
    let project = cohort_testkit::scratch();
    let files = &AgentFiles::new(project.path());
    thread::scope(|scope| {
        for n in 0..8 {
            scope.spawn(move || files.generate(&specialist(&format!("s{n}")), &[], 3));
        }
    });
    assert_eq!(files.list().unwrap().len(), 3);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_reads_the_same_with_a_bom_and_crlf(
        text in "(---\n)?(description|permission|steps|<<|: |\n|  |---\n|[&*]a|[\\[\\]{}\"'|>#é-]){0,30}",
    ) {
        let read = |text: &str| AgentDefinition::parse("a", text).map_err(|e| e.to_string());
        prop_assert_eq!(read(&text), read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    }

    #[test]
    fn generated_text_stays_text(description in "(---|\n|: |#|'|\"|é|a| ){0,12}") {
        let project = cohort_testkit::scratch();
        let files = AgentFiles::new(project.path());
        let spec = Specialist { description, ..specialist("a") };
        files.generate(&spec, &[], 1).unwrap();
        let agent = files.load("a").unwrap().unwrap();
        prop_assert_eq!(agent.description, Some(spec.description));
        prop_assert_eq!(agent.prompt, spec.system_prompt);
    }
}

#[test]
fn a_file_in_a_sub_folder_is_found_by_its_path_or_its_only_name() {
    let project = cohort_testkit::scratch();
    for name in ["agent/data/db", "agent/data/lint", "agents/web/lint"] {
        let path = project.path().join(format!(".opencode/{name}.md"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }
    let files = AgentFiles::new(project.path());
    let ids = Vec::from_iter(files.list().unwrap().into_iter().map(|it| it.id));
    assert_eq!(ids, ["data/db", "data/lint", "web/lint"]);
    for id in ["data/db", "db"] {
        assert_eq!(files.load(id).unwrap().unwrap().prompt, "agent/data/db");
    }
    insta::assert_snapshot!(files.load("lint").unwrap_err(), @"agent file lint.md: it could be any of data/lint, web/lint; name one");
    assert!(files.load("data/../data/db").is_err());
}
