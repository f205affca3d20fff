//! What it costs to prove a task that adds a function and its test, on 1,000 tests of pytest.

use std::fs;

use anyhow::{Result, ensure};
use cohort_testkit::{Project, Ran, Sandbox, runners_path};
use serde_json::json;

use super::{
    Bench, median, project,
    table::{Figure::Seconds, Table, Target},
    timed,
};

const MODULES: usize = 50;
const REPEATS: usize = 3;
const SUITE: &str = "python3 -m pytest -q";

const MODULE: &str = r#"import json, sqlite3, sys

def total(text):
    return sum(line["count"] * line["price"] for line in json.loads(text))

def save(path, text):
    with sqlite3.connect(path) as db:
        db.execute("create table if not exists totals (total)")
        db.execute("insert into totals values (?)", [total(text)])
        return db.execute("select sum(total) from totals").fetchone()[0]

if __name__ == "__main__":
    print(total(sys.argv[1]))
"#;

const ADDITION: &str = r#"printf '\ndef tax(text):\n    return total(text) / 5\n' >> shop/m0.py
printf 'from shop.m0 import tax\n\ndef test_tax():\n    assert tax(%s) == 2\n' \
    "'[{\"count\": 2, \"price\": 5}]'" > tests/test_tax.py"#;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let project = shop(bench)?;
    let bare = || timed(|| Ran::of(project.command("sh").args(["-c", SUITE])).expect(0)).1;
    // The first run compiles the tests, which a developer's next one does not.
    bare();
    let one_run = median((0..REPEATS).map(|_| bare()));
    let usual = check_times(&project, "echo More. >> README.md", "not_needed")?;
    let mut extra = Vec::new();
    for _ in 0..REPEATS {
        let mut times = check_times(&shop(bench)?, ADDITION, "proven")?;
        times.sort_by(f64::total_cmp);
        extra.push(times.iter().rev().skip(usual.len()).sum());
    }
    table.compare(
        "1,000 tests: extra check time to prove a task",
        Seconds(median(extra)),
        ("one run of the suite", Seconds(one_run)),
        Target::Within(0.25),
    );
    Ok(())
}

/// The seconds of each run of the check, in a run of one task that must get `proof`.
fn check_times(project: &Project, script: &str, proof: &str) -> Result<Vec<f64>> {
    project::script(project, 0, script)?;
    let plan = json!({"tasks": [{"id": project::task_id(0), "prompt": "Extend the shop."}]});
    let status = project.run(plan).expect(0).json();
    ensure!(status["tasks"][0]["proof"] == proof, "{status}");
    let lines = fs::read_to_string(project.shared("times"))?;
    let seconds = lines.lines().map(|it| Ok(it.parse::<f64>()? / 1e9));
    seconds.collect()
}

fn shop(bench: &Bench) -> Result<Project> {
    let mut sandbox = Sandbox::without_provider();
    sandbox.set("PATH", runners_path());
    let (project, mut random) = (bench.project_in(sandbox, 1)?, bench.random());
    for module in 0..MODULES {
        let mut tests = format!("import subprocess, sys\nfrom shop.m{module} import save, total\n");
        for index in 0..1000 / MODULES {
            let (count, price) = (random.u32(1..100), random.u32(1..100));
            let order = format!(r#"'[{{"count": {count}, "price": {price}}}]'"#);
            let (fixture, call) = match index {
                0 => (
                    "",
                    format!(
                        "int(subprocess.check_output([sys.executable, '-m', 'shop.m{module}', {order}]))"
                    ),
                ),
                1..=3 => ("tmp_path", format!("save(tmp_path / 'db', {order})")),
                _ => ("", format!("total({order})")),
            };
            let total = count * price;
            tests += &format!("\ndef test_{index}({fixture}):\n    assert {call} == {total}\n");
        }
        project
            .write(&format!("shop/m{module}.py"), MODULE)
            .write(&format!("tests/test_m{module}.py"), tests);
    }
    let check = format!(
        r#"start=$(date +%s%N); {SUITE}; code=$?
        echo $(($(date +%s%N) - start)) >> "$SHARED/times"; exit $code"#
    );
    project
        .write(".gitignore", "__pycache__\n.pytest_cache\n")
        .suite("quick", &check)
        .suite("full", &check)
        .commit("Add a shop");
    Ok(project)
}
