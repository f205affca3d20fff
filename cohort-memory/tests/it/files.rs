use std::process::{Command, Stdio};
use std::sync::Arc;

use cohort_memory::{FileStore, Memory};
use insta::assert_snapshot;
use serde_json::{Map, json};

use crate::{Scratch, append, entries, open};

#[test]
fn nothing_is_created_before_the_first_write() {
    let scratch = Scratch::new();
    assert_eq!(scratch.memory.read("mission").unwrap(), None);
    assert_eq!(
        scratch
            .memory
            .bundle(&scratch.memory.sections(), 100)
            .unwrap(),
        Default::default()
    );
    assert!(!scratch.dir.parent().unwrap().exists());

    scratch.memory.write("notes", "a\r\nb ").unwrap();
    assert_eq!(scratch.file("notes.md"), "a\r\nb ");
    assert_eq!(scratch.file(".gitignore"), "*\n");
}

#[test]
fn an_existing_folder_opens_and_is_not_made_to_ignore_itself() {
    let scratch = Scratch::new();
    scratch.save(
        "known-bugs.jsonl",
        "\u{feff}{\"bug\":1,\"ts\":1}\r\n\r\n{\"bug\":2,\"ts\":2}",
    );
    append(
        &scratch.memory,
        "known-bugs",
        json!({ "bug": 3, "ts": "mine" }),
    );

    let entries = entries(&scratch.memory, "known-bugs");
    assert_eq!(
        entries
            .iter()
            .map(|entry| &entry["bug"])
            .collect::<Vec<_>>(),
        [1, 2, 3]
    );
    assert!(entries[2]["ts"].as_u64().unwrap() > 1_600_000_000_000);
    assert!(!scratch.dir.join(".gitignore").exists());
}

#[test]
fn json_is_indented_by_two_in_its_own_key_order() {
    let scratch = Scratch::new();
    scratch
        .memory
        .write("contracts", r#"{"z":[1],"a":{}}"#)
        .unwrap();
    assert_eq!(
        scratch.file("contracts.json"),
        "{\n  \"z\": [\n    1\n  ],\n  \"a\": {}\n}"
    );
}

#[test]
fn a_torn_line_costs_only_itself() {
    let scratch = Scratch::new();
    scratch.save("decision-log.jsonl", b"{\"n\":1}\n{\"n\":\"\xe2\x80");
    assert_eq!(entries(&scratch.memory, "decision-log").len(), 1);

    append(&scratch.memory, "decision-log", json!({ "n": 2 }));
    assert_eq!(entries(&scratch.memory, "decision-log")[1]["n"], 2);
    assert_eq!(
        scratch
            .memory
            .bundle(&scratch.memory.sections(), 100)
            .unwrap()
            .text
            .lines()
            .count(),
        3
    );
}

#[test]
fn refusals_name_the_fix_and_change_nothing() {
    let scratch = Scratch::new();
    let memory = &scratch.memory;
    memory.write("contracts", "[]").unwrap();
    let huge = "x".repeat((16 << 20) + 1);
    let errors = [
        memory.write("../escape", "x").unwrap_err(),
        memory.write("decision-log", "x").unwrap_err(),
        memory.append("mission", Map::new()).unwrap_err(),
        memory.write("contracts", "{").unwrap_err(),
        memory.write("contracts", &huge).unwrap_err(),
        memory
            .append(
                "known-bugs",
                Map::from_iter([("x".into(), huge[..1 << 20].into())]),
            )
            .unwrap_err(),
        Memory::new(Arc::new(FileStore::new(&scratch.dir)), &["My Notes".into()]).unwrap_err(),
    ];
    assert_snapshot!(errors.map(|error| error.to_string()).join("\n"), @r#"
    Unknown memory section "../escape". Known sections: mission, architecture, contracts, standards, task-graph, progress, decision-log, known-bugs, future-work, notes, alpha. To add one, list it under `sections` in .cohort/config/memory.yaml
    memory section "decision-log" is an append-only log; use append, with an entry
    memory section "mission" is not a log; use write, with its whole content
    memory section "contracts" holds JSON, and the content is not JSON: EOF while parsing an object at line 1 column 1
    too much for memory section "contracts": the limit is 16 MiB at a time; shorten it
    too much for memory section "known-bugs": the limit is 1 MiB at a time; shorten it
    "My Notes" cannot name a memory section: use at most 41 lower-case letters, digits and hyphens, starting with a letter
    "#);
    assert_eq!(scratch.file("contracts.json"), "[]");
    assert_eq!(memory.read("known-bugs").unwrap(), None);
}

#[test]
fn a_log_too_large_to_read_can_still_be_appended_to_and_bundled() {
    let scratch = Scratch::new();
    scratch.save("decision-log.jsonl", "");
    // A hole of 1 GiB, which fails the bundle if it is reached.
    let file = std::fs::File::options()
        .write(true)
        .open(scratch.dir.join("decision-log.jsonl"))
        .unwrap();
    file.set_len(1 << 30).unwrap();
    (0..100).for_each(|n| append(&scratch.memory, "decision-log", json!({ "n": n })));

    assert!(
        scratch
            .memory
            .bundle(&scratch.memory.sections(), 200)
            .unwrap()
            .text
            .contains("\"n\":99,")
    );
    assert!(
        scratch
            .memory
            .read("decision-log")
            .unwrap_err()
            .to_string()
            .contains("64 MiB")
    );
}

/// Runs itself as the four writers.
#[test]
fn processes_sharing_a_folder_lose_no_entry_and_see_no_partial_write() {
    const SHARED_DIR: &str = "COHORT_MEMORY_TEST_DIR";
    const EACH: u64 = 100;
    if let Some(dir) = std::env::var_os(SHARED_DIR) {
        let (memory, writer) = (open(dir.as_ref()), std::process::id());
        for n in 0..EACH {
            append(
                &memory,
                "decision-log",
                json!({ "writer": writer, "n": n, "pad": "x".repeat(9000) }),
            );
            if n % 20 == 0 {
                memory
                    .write("progress", &(writer % 10).to_string().repeat(50_000))
                    .unwrap();
            }
            let seen = memory.read("progress").unwrap().unwrap();
            assert!(seen == seen[..1].repeat(50_000), "a write was seen in part");
        }
        return;
    }

    let scratch = Scratch::new();
    let name = std::thread::current().name().unwrap().to_owned();
    let start = || {
        let mut writer = Command::new(std::env::current_exe().unwrap());
        writer
            .args(["--exact", &name])
            .env(SHARED_DIR, &scratch.dir)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let finished = [(); 4]
        .map(|()| start())
        .map(|mut writer| (writer.id(), writer.wait().unwrap()));

    let entries = entries(&scratch.memory, "decision-log");
    for (writer, status) in finished {
        assert!(status.success());
        let own = entries.iter().filter(|entry| entry["writer"] == writer);
        assert!(own.map(|entry| entry["n"].as_u64().unwrap()).eq(0..EACH));
    }
    assert_eq!(
        scratch.file("decision-log.jsonl").lines().count(),
        entries.len()
    );
    assert_eq!(
        std::fs::read_dir(scratch.dir.parent().unwrap())
            .unwrap()
            .count(),
        1
    );
}
