//! JUnit XML through a glob.

use cohort_checks::Outcome;
use cohort_runners::Recorder;

use crate::project::{Project, Run};

const ONE: &str = r#"<testsuite name="s"><testcase name="a"/></testsuite>"#;

fn read(xml: &str) -> Run {
    Project::new(&[("source", xml)]).record("cp source out.xml", Some("out.xml"), None)
}

#[test]
fn reads_the_shapes_of_common_tools() {
    let surefire = r#"<?xml version="1.0" encoding="UTF-8"?>
        <testsuite name="CartTest"><properties><property name="a" value="b"/></properties>
          <testcase classname="shop.Cart" name="adds(int)[1]"><flakyFailure message="once"/></testcase>
          <testcase classname="shop.Cart" name="breaks">
            <failure message="1 &lt; 2"><![CDATA[at <Cart>]]> &amp; &#x41;</failure>
            <system-out>noise</system-out></testcase>
          <testcase classname="shop.Cart" name="later"><skipped/></testcase>
        </testsuite>"#;
    let nested = "\u{feff}<testsuites><testsuite name='outer'><testsuite name='inner'>
        <testcase name='throws'><error>boom</error></testcase></testsuite>
        <testcase name='off' status='notrun'/><testcase name='twin'/><testcase name='twin'/>
        </testsuite></testsuites>";
    Project::new(&[("a", surefire), ("b", nested)])
        .record(
            "mkdir -p out/x; cp a out/a.xml; cp b out/x/b.xml; cp a out/a.txt",
            Some("./out/**/*.xml"),
            None,
        )
        .gives(
            0,
            &[
                "FAIL inner::throws <throws>",
                "skip outer::off <off>",
                "pass outer::twin <twin>",
                "pass outer::twin #2 <twin>",
                "pass shop.Cart::adds(int)[1] <adds>",
                "FAIL shop.Cart::breaks <breaks>",
                "skip shop.Cart::later <later>",
            ],
        )
        .explains("1 < 2\nat <Cart> & A")
        .explains("boom");
    read("<testsuites/>").gives(0, &[]);
}

#[test]
fn only_files_that_the_run_wrote_count() {
    let project = Project::new(&[("old.xml", ONE), ("source", &ONE.replace("\"a\"", "\"b\""))]);
    let run = |script| project.record(script, Some("*.xml"), None);
    run("touch -t 200001010000 old.xml");
    run("chmod 600 old.xml").is_unusable("wrote no file that matches `*.xml`");
    run("cp source new.xml").gives(0, &["pass s::b <b>"]);
    run("cat source > old.xml").gives(0, &["pass s::b <b>"]);
    run("rm *.xml").is_unusable("wrote no file");
}

#[test]
fn a_file_cut_short_at_any_point_is_unusable() {
    for end in 0..ONE.len() {
        read(&ONE[..end]).is_unusable("wrote `out.xml`, which is not whole JUnit XML");
    }
    read("<html><testcase name='a'/></html>").is_unusable("no <testsuite>");
    read("<testsuite><testcase></testsuite>").is_unusable("not whole");
}

#[test]
fn a_fifo_or_a_device_is_not_read() {
    for script in ["mkfifo out.xml", "ln -s /dev/zero out.xml"] {
        let run = Project::new(&[]).record(script, Some("*.xml"), None);
        run.is_unusable("not a regular file");
    }
}

#[test]
fn huge_results_are_refused() {
    let suite = |body: String| read(&format!("<testsuite>{body}</testsuite>"));
    suite("<testcase/>".repeat(500_001)).is_unusable("more than 500,000 tests");
    suite("x".repeat(17 << 20)).is_unusable("a node of over 16 MiB");
    suite("<a>".repeat(1000)).is_unusable("too deep");
    let sparse = "dd if=/dev/null of=out.xml bs=1048576 seek=2000";
    let run = Project::new(&[]).record(sparse, Some("out.xml"), None);
    run.is_unusable("more than 1 GiB");
}

#[test]
fn messages_are_cut_and_only_the_first_are_kept() {
    let case = format!(
        "<testcase><failure>{}</failure></testcase>",
        "é".repeat(5000)
    );
    let run = read(&format!("<testsuite>{}</testsuite>", case.repeat(400)));
    let count = |message: String| {
        let (tests, outcome) = (run.results.tests().unwrap(), Outcome::Failed(message));
        tests.iter().filter(|it| it.outcome == outcome).count()
    };
    assert_eq!((count("é".repeat(500)), count(String::new())), (300, 100));
}

#[test]
fn a_malformed_glob_is_an_error() {
    let Project { root, .. } = &Project::new(&[]);
    let error = Recorder::new(root, root, root, Some("a/[.xml"), None).unwrap_err();
    assert!(error.to_string().contains("`a/[.xml` is not a valid glob"));
}
