//! node's runner, jest and vitest.

use cohort_checks::TestResults;

use crate::project::Project;

const CART: &str = "
describe('cart', () => {
  it('adds (a+b)', () => {});
  it('breaks', () => { throw new Error('out of stock') });
  it.skip('later', () => {});
  it.todo('some day');
});
for (const n of [1, 2]) it(`counts ${n}`, () => {});
";
const RESULTS: &[&str] = &[
    "pass test/cart.test.js::cart > adds (a+b) <adds (a+b)>",
    "FAIL test/cart.test.js::cart > breaks <breaks>",
    "skip test/cart.test.js::cart > later <later>",
    "skip test/cart.test.js::cart > some day <some day>",
    "pass test/cart.test.js::counts 1 <counts 1>",
    "pass test/cart.test.js::counts 2 <counts 2>",
];
const FILE: &str = "test/cart.test.js";
const OTHER: &str = "test/other.test.js";
const NODE: &str = "const { describe, it } = require('node:test');";

fn project(runner: &str, imports: &str) -> Project {
    let overwrites = format!("NODE_OPTIONS=--no-warnings {runner}");
    let package = serde_json::json!({ "scripts": { "test": runner, "other": overwrites } });
    Project::new(&[
        ("package.json", &package.to_string()),
        (FILE, &format!("{imports}{CART}")),
    ])
}

/// What all three runners do alike. `summary` is from the runner's usual output.
fn behaves(runner: &str, imports: &str, summary: &str) {
    let project = project(runner, imports);
    for script in ["npm test", "npm run other"] {
        project
            .run(script)
            .gives(1, RESULTS)
            .explains("out of stock")
            .prints(summary);
    }

    project.write(OTHER, "throw new Error('at import')");
    let broken = [RESULTS, &["FAIL test/other.test.js::(suite) <>"]].concat();
    project.run(runner).gives(1, &broken).explains("at import");
    let select = |file, names| project.select(runner, &[file, "gone.py"], names);
    select(FILE, &["adds (a+b)", "later"]).gives(0, &[RESULTS[0], RESULTS[2]]);
    select(FILE, &["counts ${n}"]).gives(0, RESULTS);
    select("package.json", &[]).gives(0, &[]);

    let nested = format!(
        "{imports} it('outer', async () => {{
           const {{ NODE_TEST_CONTEXT, ...env }} = process.env;
           const {{ spawnSync }} = require('child_process');
           const inner = spawnSync('sh', ['-c', '{runner} {FILE}'], {{ env }});
           if (inner.status !== 1) throw new Error(`${{inner.stderr}}`);
         }}, 600000);"
    );
    project.write(OTHER, &nested);
    let outer = ["pass test/other.test.js::outer <outer>"];
    project.run(&format!("{runner} {OTHER}")).gives(0, &outer);
    project
        .select(runner, &[OTHER], &["outer"])
        .gives(0, &outer);

    let empty = project.run(&format!("rm -r test; {runner}"));
    assert_eq!(empty.results, TestResults::Complete(vec![]));
}

#[test]
fn node_gives_each_result() {
    behaves("node --test", NODE, "pass 3");
}

#[test]
fn jest_gives_each_result() {
    behaves("jest", "", "1 failed, 1 skipped, 1 todo, 3 passed");
}

#[test]
fn vitest_gives_each_result() {
    behaves("vitest run --globals", "", "1 failed | 3 passed");
}

#[test]
fn node_is_recorded_however_it_is_started() {
    let mut project = project("", NODE);
    project.write(
        "run.js",
        "require('node:test').run({ files: ['test/cart.test.js'] }).resume()",
    );
    project.write("own.js", "console.log('preloaded')");
    project
        .env
        .insert("NODE_OPTIONS".into(), "--require ./own.js".into());
    project
        .run("node test/cart.test.js")
        .gives(1, RESULTS)
        .prints("preloaded");
    project
        .run("node --test --test-reporter junit")
        .gives(1, RESULTS)
        .prints("<testsuites>");
    project
        .run("node --test --test-force-exit")
        .gives(1, RESULTS);
    project
        .run("node --test --experimental-test-isolation=none")
        .gives(1, RESULTS);
    project.run("node run.js").gives(0, RESULTS);
    let plain = project.run("node --permission --allow-fs-read=\"$PWD\" own.js");
    assert_eq!((plain.ran.code, plain.results), (0, TestResults::Absent));
}

#[test]
fn node_has_subtests_and_files_without_tests() {
    let subtests = "import test from 'node:test';\ntest('a', t => t.test('b', () => {}));";
    let project = Project::new(&[("test/a.mjs", subtests), ("test/helper.js", "")]);
    let expected = ["pass test/a.mjs::a <a>", "pass test/a.mjs::a > b <b>"];
    project.run("node --test").gives(0, &expected);
    project
        .select("node --test", &["test/a.mjs"], &["b"])
        .gives(0, &expected);
}

#[test]
fn a_runner_cut_short_is_unusable() {
    let in_a_test = format!("{NODE} it('exits', () => process.exit(0))");
    for (runner, text, name) in [
        ("node --test", "process.exit(0)", "node's test runner"),
        ("node --test", &in_a_test, "node's test runner"),
        ("jest -i", "it('exits', () => process.exit(0))", "jest"),
        (
            "vitest run --globals",
            "it('dies', () => process.kill(process.pid, 9))",
            "vitest",
        ),
    ] {
        let run = Project::new(&[("package.json", "{}"), (FILE, text)]).run(runner);
        run.is_unusable(&format!("started {name}"));
    }
}

#[test]
fn jest_keeps_the_projects_reporters_and_rules() {
    let project = project("jest", "");
    let config = "{ reporters: ['./own.js'], bail: 1, testPathIgnorePatterns: ['other'] }";
    project.write("jest.config.js", &format!("module.exports = {config}"));
    project.write(
        "own.js",
        "module.exports = class { onRunStart() { console.log('mine') } }",
    );
    project.write(OTHER, CART);
    project.run("jest").gives(1, RESULTS).prints("mine");
    project
        .select("jest", &[FILE, OTHER], &[])
        .gives(0, RESULTS);
    assert_eq!(project.run("jest --listTests").results, TestResults::Absent);
}

#[test]
fn vitest_keeps_the_projects_reporters_and_rules() {
    let project = project("vitest", "");
    let config = "{ globals: true, reporters: ['tap'], exclude: ['**/other*'] }";
    project.write(
        "vite.config.mjs",
        &format!("export default {{ test: {config} }}"),
    );
    project.write(OTHER, CART);
    project
        .run("vitest")
        .gives(1, RESULTS)
        .prints("TAP version");
    project
        .select("vitest --bail 1", &[FILE, OTHER], &[])
        .gives(0, RESULTS);
}
