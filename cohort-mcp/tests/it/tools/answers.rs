//! Answers that a host acts on are exact.

use serde_json::{Value, json};

use super::host::*;

#[test]
fn collecting_gives_exact_paths_and_only_the_workers_own_changes() {
    let project = project();
    project.write("old.txt", "To be renamed.\n").commit("Add");
    let mut host = project.mcp();
    let script = "echo more >> README.md; mkdir -p src/new; git mv old.txt new.txt; \
                  echo x | tee 'two words.txt' grüße.txt src/new/a.txt src/new/b.txt";
    let worker = host.work(&card("a", script));
    project.write("later.txt", "Mine.\n").commit("Go on");

    let collected = host.call("collect_worker", json!({"workerId": worker}));

    let files = [
        "README.md",
        "grüße.txt",
        "new.txt",
        "old.txt",
        "src/new/a.txt",
        "src/new/b.txt",
        "two words.txt",
    ];
    assert_eq!(collected["filesChanged"], json!(files));
    assert_names(
        &collected["diffstat"],
        &["README.md", "grüße.txt", "files changed"],
    );
    assert!(!text(&collected["diffstat"]).contains("later.txt"));
}

#[test]
fn a_completed_worker_can_be_discarded() {
    let project = project();
    let mut host = project.mcp();
    let worker = host.work(&writer("a"));

    let discarded = host.call("finalize_worker", finalizing(&worker, "discard"));

    assert_eq!(discarded["state"], "discarded");
}

#[test]
fn a_plan_with_the_same_id_twice_is_refused() {
    let project = project();
    let mut host = project.mcp();

    let refusal = host.refused(
        "plan_submit",
        json!({"objective": "Build", "tasks": [writer("a"), writer("a")]}),
    );

    assert_eq!(refusal["valid"], false);
    assert_names(&refusal["issues"], &["task a", "duplicate"]);
    assert_eq!(host.next_batch()["tasks"], json!([]));
}

#[test]
fn tasks_share_a_batch_exactly_when_no_file_can_belong_to_both() {
    let project = project();
    let mut host = project.mcp();
    let owners = [
        ("a", "src"),
        ("b", "./src/x.ts"),
        ("c", "src/x.ts"),
        ("d", "lib/"),
        ("e", "lib/y.ts"),
        ("f", "w/*.ts"),
        ("g", "w/*.css"),
    ];
    let cards = owners.map(|(id, files)| with(writer(id), json!({"fileOwnership": [files]})));
    host.submit(&cards.each_ref());

    let batch = host.call("next_batch", json!({"maxWorkers": 7}));

    assert_eq!(each(&batch["tasks"], "id"), ["a", "d", "f", "g"]);
    let conflict = |id, rival| json!({"taskId": id, "reason": format!("file-ownership conflict with {rival}")});
    assert_eq!(
        batch["blocked"],
        json!([conflict("b", "a"), conflict("c", "a"), conflict("e", "d")])
    );
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_chain_of_ten_thousand_tasks_is_accepted() {
    let project = project();
    let mut host = project.mcp();
    let link = |n: u32| {
        let before = Vec::from_iter(n.checked_sub(1).map(|n| format!("t{n}")));
        with(writer(&format!("t{n}")), json!({"dependsOn": before}))
    };
    let chain: Vec<Value> = (0..10_000).rev().map(link).collect();

    let plan = host.submit(&Vec::from_iter(&chain));

    assert_eq!(plan["taskCount"], 10_000);
    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["t0"]);
}

#[test]
fn a_full_bundle_keeps_the_newest_whole_entries_and_every_section() {
    let project = project();
    let mut host = project.mcp();
    let mut append = |section, entry| {
        host.call(
            "memory",
            json!({"action": "append", "section": section, "entry": entry}),
        );
    };
    for number in 0..400 {
        append(
            "decision-log",
            json!({"number": number, "why": "because ".repeat(12)}),
        );
    }
    append("known-bugs", json!({"bug": "It starts slowly"}));

    let bundle = host.call(
        "memory",
        json!({"action": "bundle", "sections": ["decision-log", "known-bugs"]}),
    );

    assert_eq!(bundle["truncated"], true);
    assert_eq!(bundle["included"], json!(["decision-log", "known-bugs"]));
    assert_names(&bundle["text"], &["It starts slowly"]);
    let entries = text(&bundle["text"])
        .lines()
        .filter(|line| line.contains('{'));
    let entries = entries.map(|line| serde_json::from_str::<Value>(line).expect("a whole entry"));
    let numbers: Vec<_> = entries
        .filter_map(|entry| entry["number"].as_u64())
        .collect();
    assert!((100..400).contains(&numbers.len()), "{numbers:?}");
    assert_eq!(numbers, Vec::from_iter(400 - numbers.len() as u64..400));
}
