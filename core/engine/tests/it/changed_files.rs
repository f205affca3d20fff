//! What a change may hold, and how reviewers are shown it.

use cohort_engine::RunState;
use cohort_worker::{Role, Turn};
use serde_json::json;

use crate::support::{PASS, Rig, plan_of};

const ELF: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0";
const CORE: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0";

fn writing<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Turn {
    let write = |turn: Turn, (path, content): &(&str, T)| turn.write(path, content.as_ref());
    files.iter().fold(Turn::new(), write)
}

#[tokio::test(flavor = "multi_thread")]
async fn reviewers_get_source_first_and_no_part_of_a_key() {
    const KEY: &str = "tok-4f9a1c77e2b04d58";
    let old = format!("{} {KEY}\n1\n2\n3\n4\n", "x".repeat(65));
    let new = format!("{old}retries = 4217\n");
    let mut rig = Rig::new(move |ask| match ask.role {
        Role::Worker => writing(&[
            ("a.lock", "package\n".repeat(40_000)),
            ("b.md", "Words.\n".into()),
            ("c_test.go", "package c\n".into()),
            ("d.png", "\0".repeat(100)),
            ("keys.lock", String::new()),
            ("z.js", new.clone()),
        ]),
        _ => Turn::new().reply(PASS),
    });
    rig.project.write("z.js", &old);
    rig.project
        .write("keys.lock", format!("{KEY}\n").repeat(20_000));
    rig.project.git(&["add", "z.js", "keys.lock"]);
    rig.project.git(&["commit", "-m", "Add files"]);
    rig.project.sandbox.set("DEPLOY_TOKEN", KEY);
    rig.set(json!({"review": {"default": ["correctness"]}}));
    rig.run(plan_of(&["a"])).await;

    let prompt = &rig.prompts(Role::Reviewer)[0];
    let diff = prompt.split_once("## The diff").unwrap().1;
    let headings = diff.lines().filter_map(|it| it.strip_prefix("### "));
    let expected = [
        "d.png (new, binary)",
        "z.js (+1 -0)",
        "c_test.go (new, +1 -0)",
        "b.md (new, +1 -0)",
        "a.lock (new, +40000 -0)",
        "keys.lock (+0 -20000)",
    ];
    assert_eq!(Vec::from_iter(headings), expected);
    assert!(diff.contains("+retries = 4217") && diff.contains("-${DEPLOY_TOKEN}"));
    assert_eq!(diff.matches("Cut here. Read on from line").count(), 2);
    assert!(!diff.contains("tok-") && diff.len() < 210_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn installed_compiled_and_huge_files_go_back_with_the_fix() {
    const BUILT: [(&str, &[u8]); 9] = [
        ("web/node_modules/a/index.js", b""),
        ("env/pyvenv.cfg", b""),
        ("env/bin/activate", b""),
        ("target/.rustc_info.json", b""),
        ("target/debug/app", ELF),
        ("App.class", b""),
        ("app", ELF),
        ("core", CORE),
        ("x.pyc", b""),
    ];
    let rig = Rig::new(|ask| match ask.attempt {
        1 => writing(&BUILT)
            .write("__pycache__/a.pyc", "")
            .write("src/target/a.rs", "MZ"),
        2 => (BUILT.iter()).fold(
            Turn::new().write("data", vec![0; 50_000_001]),
            |turn, it| turn.remove(it.0),
        ),
        _ => Turn::new().write(".gitignore", "data\n"),
    });
    rig.set(json!({"worker": {"maxRepairs": 2}}));
    assert_eq!(rig.run(plan_of(&["a"])).await.state, RunState::Landed);
    let prompts = rig.prompts(Role::Worker);
    let built = "files: env/, target/, web/node_modules/, App.class (a class file), app (native code), \
        core (a core dump), x.pyc (Python bytecode). Delete them";
    assert!(prompts[1].contains(built), "{}", prompts[1]);
    assert!(prompts[2].contains("over 50 MB: data (51 MB). Delete them"));
    let landed = rig
        .project
        .git(&["log", "--name-only", "--format=", "main"]);
    assert!(landed.contains("src/target/a.rs"));
    assert!(
        !landed.contains("pyc") && !landed.contains("data"),
        "{landed}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn such_files_land_beside_their_like_or_where_the_card_names_them() {
    let rig = Rig::new(|ask| match ask.task {
        "usual" => writing(&[("tools/b", ELF), ("node_modules/b.js", b"")]),
        "named" => writing(&[("bin/app", ELF), ("web/node_modules/a.js", b"")]),
        _ => writing(&[("out/app", ELF)]),
    });
    rig.project.write("tools/a", str::from_utf8(ELF).unwrap());
    rig.project.write("node_modules/a.js", "");
    rig.project.git(&["add", "tools", "node_modules"]);
    rig.project.git(&["commit", "-m", "Add tools"]);
    let card = |id, owns| json!({"id": id, "prompt": "Do it.", "fileOwnership": owns});
    let tasks = [
        card("usual", ["tools", "node_*/**"]),
        card("named", ["bin/app", "web/node_modules/"]),
        card("vague", ["out", "out/*"]),
    ];
    let run = rig.run(json!({"tasks": tasks})).await;
    assert!(
        rig.board()
            .starts_with("usual:done:1 named:done:1 vague:failed"),
        "{}",
        rig.board()
    );
    assert!(rig.reason(&run, "vague").contains("out/app (native code)"));
}
