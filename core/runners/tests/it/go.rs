//! `go test`.

use cohort_checks::TestResults;

use crate::project::Project;

const CART: &str = r#"package shop
import ("os/exec"; "testing")
func TestAdds(t *testing.T) {
    t.Log("chatter")
    if exec.Command("go", "test", "./testdata/inner").Run() == nil { t.Fail() }
}
func TestBreaks(t *testing.T) { t.Error(`got <"a\n"> & more`) }
func TestEach(t *testing.T) { t.Run("one case", func(t *testing.T) { t.Parallel() }) }
func TestLater(t *testing.T) { t.Skip() }
"#;
const RESULTS: &[&str] = &[
    "pass shop::TestAdds <TestAdds>",
    "FAIL shop::TestBreaks <TestBreaks>",
    "pass shop::TestEach <TestEach>",
    "pass shop::TestEach/one_case <TestEach>",
    "skip shop::TestLater <TestLater>",
    "pass shop/tax::TestTax <TestTax>",
];

fn tax(body: &str) -> String {
    format!(
        "package tax\nimport (\"syscall\"; \"testing\")\nvar _ = syscall.Exit\n\
         func TestTax(t *testing.T) {{ {body} }}"
    )
}

fn project() -> Project {
    Project::new(&[
        ("go.mod", "module shop\ngo 1.19\n"),
        ("cart_test.go", CART),
        ("tax/tax_test.go", &tax("")),
        ("testdata/inner/inner_test.go", &tax("t.Fail()")),
        ("untested/code.go", "package untested"),
        ("Makefile", "test:\n\tgo test -count 1 ./...\n"),
    ])
}

#[test]
fn gives_each_result_and_prints_text() {
    let mut project = project();
    let message = r#"got <"a\n"> & more"#;
    let run = project.run("make test");
    run.gives(2, RESULTS).explains(message).prints(message);
    run.prints("--- FAIL: TestBreaks").prints("ok  \tshop/tax");
    assert!(!run.ran.stdout.contains("chatter") && !run.ran.stdout.contains("Action"));
    project
        .run("go test ./... -v")
        .gives(1, RESULTS)
        .prints("chatter");
    let twice = project.run("go test -json ./tax; go -C tax test");
    twice
        .gives(0, &[RESULTS[5], "pass shop/tax::TestTax #2 <TestTax>"])
        .prints("\"Action\"");
    project.run("go test ./untested").gives(0, &[]);
    assert_eq!(
        project.run("go test -list . ./tax").results,
        TestResults::Absent
    );
    project.env.insert("GOFLAGS".into(), "-run=Tax".into());
    project.run("go test ./...").gives(0, &RESULTS[5..]);
}

#[test]
fn a_broken_package_fails_and_one_cut_short_is_unusable() {
    let project = project();
    let run = |body| {
        project.write("tax/tax_test.go", &tax(body));
        project.run("go test ./tax")
    };
    let why = "undefined: missing";
    run("missing()")
        .gives(1, &["FAIL shop/tax::(suite) <>"])
        .explains(why)
        .prints(why);
    let crashed = run("go func() { panic(`boom`) }(); select {}");
    crashed
        .gives(1, &["FAIL shop/tax::TestTax <TestTax>"])
        .explains("boom")
        .prints("boom");
    run("syscall.Exit(0)").is_unusable("started go test");
}

#[test]
fn a_selection_narrows_the_users_packages_and_names() {
    let project = project();
    project.write("tax/tax_test.go", &tax("missing()"));
    let files = ["cart_test.go", "testdata/inner/inner_test.go"];
    let select = |script| {
        project.select(
            script,
            &files,
            &["TestEach", "TestBreaks", "TestTax", "a (title"],
        )
    };
    select("go test -timeout 5m -failfast ./...").gives(0, &RESULTS[1..4]);
    select("go test ./... -run Later").gives(0, &RESULTS[4..5]);
    select("go test ./tax").gives(0, &[]);
    project
        .select("go test ./...", &["Makefile"], &[])
        .gives(0, &[]);
}
