//! pytest and unittest.

use std::fs;

use cohort_checks::TestResults;

use crate::project::Project;

const CART: &str = "
import pytest

def test_adds(): pass
def test_breaks(): assert 1 + 1 == 3
@pytest.mark.skip
def test_later(): pass
@pytest.mark.xfail
def test_known(): assert False

class TestGroup:
    @pytest.mark.parametrize('x', ['a.b', __file__])
    def test_each(self, x): pass
";
const CART_RESULTS: &[&str] = &[
    "pass tests/test_cart.py::TestGroup::test_each[a.b] <test_each>",
    "pass tests/test_cart.py::TestGroup::test_each[tests/test_cart.py] <test_each>",
    "pass tests/test_cart.py::test_adds <test_adds>",
    "FAIL tests/test_cart.py::test_breaks <test_breaks>",
    "skip tests/test_cart.py::test_known <test_known>",
    "skip tests/test_cart.py::test_later <test_later>",
];
const PASSES: &str = "def test_a(): pass\n";
const EXITS: &str = "import os\nos._exit(0)\n";

#[test]
fn pytest_gives_each_result_however_it_is_started() {
    let project = Project::new(&[
        ("tests/test_cart.py", CART),
        ("Makefile", "test:\n\tPYTHONPATH=src pytest\n"),
    ]);
    for (script, code) in [
        ("pytest", 1),
        ("python3 -m pytest -n 2", 1),
        ("cd tests && pytest --reruns 1", 1),
        ("uv run --offline --no-project python -m pytest", 1),
        ("make test", 2),
    ] {
        let run = project.run(script);
        run.gives(code, CART_RESULTS)
            .explains("assert (1 + 1) == 3");
        run.prints("1 failed, 3 passed");
    }
    project.run("pytest -x").gives(1, &CART_RESULTS[2..4]);
    project.run("pytest -k nothing").gives(5, &[]);
    let lists = project.run("pytest --version && pytest --collect-only && pytest -h");
    assert_eq!((lists.ran.code, lists.results), (0, TestResults::Absent));
}

#[test]
fn pytest_counts_the_last_try_and_every_phase() {
    let tests = "
import pytest
tries = []
@pytest.mark.flaky(reruns=1)
def test_flaky():
    tries.append(1)
    assert len(tries) == 2
@pytest.fixture
def leaky():
    yield
    raise OSError('in teardown')
def test_leaks(leaky): pass
def test_parts(subtests):
    for x in (0, 1):
        with subtests.test(x=x): assert x
";
    let expected = [
        "pass test_a.py::test_flaky <test_flaky>",
        "FAIL test_a.py::test_leaks <test_leaks>",
        "FAIL test_a.py::test_parts <test_parts>",
    ];
    let run = Project::new(&[("test_a.py", tests)]).run("pytest");
    run.gives(1, &expected).explains("in teardown");
}

#[test]
fn pytest_names_a_file_that_fails_to_load() {
    let project = Project::new(&[("test_a.py", "import missing_module")]);
    for (script, code) in [("pytest", 2), ("pytest -n 2", 1)] {
        let run = project.run(script);
        run.gives(code, &["FAIL test_a.py::(suite) <>"])
            .explains("missing_module");
    }
    project.write("conftest.py", "import other_module");
    let run = project.run("pytest");
    run.gives(4, &["FAIL conftest.py::(suite) <>"])
        .explains("other_module");
}

#[test]
fn pytest_cut_short_is_unusable() {
    for (file, text) in [
        ("test_b.py", EXITS),
        ("conftest.py", EXITS),
        ("test_b.py", "import sys\nsys.exit(0)"),
        (
            "test_b.py",
            "import pytest\ndef test_b(): pytest.exit('', 0)",
        ),
        ("conftest.py", "def pytest_runtestloop(): return True"),
    ] {
        let project = Project::new(&[("test_a.py", PASSES), (file, text)]);
        project.run("pytest").is_unusable("started pytest");
    }
}

#[test]
fn pytest_loads_only_selected_files_and_keeps_the_projects_rules() {
    let project = Project::new(&[
        (
            "pytest.ini",
            "[pytest]\naddopts = -x -n 2 --ignore=tests/test_off.py",
        ),
        ("tests/test_cart.py", CART),
        ("tests/test_off.py", PASSES),
        ("tests/test_other.py", EXITS),
        ("elsewhere/test_far.py", EXITS),
    ]);
    let files = ["tests/test_cart.py", "tests/test_off.py", "gone.js"];
    project.select("pytest", &files, &[]).gives(0, CART_RESULTS);
    let named = project.select("pytest tests", &files, &["test_each", "test_a"]);
    named.gives(0, &CART_RESULTS[..2]);
    project.select("pytest", &["gone.py"], &[]).gives(0, &[]);
}

#[test]
fn the_users_hooks_run_and_a_runner_in_a_test_is_left_alone() {
    let outer = "
import builtins, subprocess
def test_outer(pytester):
    assert builtins.customized and builtins.plugged
    pytester.makepyfile('def test_inner(): assert False')
    pytester.runpytest_inprocess().assert_outcomes(failed=1)
    assert subprocess.run(['pytest']).returncode == 1
";
    let mut project = Project::new(&[
        ("test_a.py", outer),
        (
            "own/sitecustomize.py",
            "import builtins\nbuiltins.customized = True",
        ),
        ("own/plugin.py", "import builtins\nbuiltins.plugged = True"),
    ]);
    let own = project.root.join("own").display().to_string();
    project.env.insert("PYTHONPATH".into(), own);
    project
        .env
        .insert("PYTEST_PLUGINS".into(), "plugin,pytester".into());
    let expected = ["pass test_a.py::test_outer <test_outer>"];
    project.run("pytest --junitxml=own.xml").gives(0, &expected);
    assert!(fs::exists(project.root.join("own.xml")).unwrap());
    project
        .select("pytest", &["test_a.py"], &["test_outer"])
        .gives(0, &expected);
}

const UNIT: &str = "
import io, unittest

class Cart(unittest.TestCase):
    def test_adds(self):
        inner = unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)])
        self.assertTrue(unittest.TextTestRunner(io.StringIO()).run(inner).errors)
    def test_breaks(self): self.assertEqual(2, 3)
    def test_each(self):
        for x in (0, 1):
            with self.subTest(x=x): self.assertTrue(x)
    @unittest.expectedFailure
    def test_known(self): self.fail()
    @unittest.skip('')
    def test_later(self): pass

if __name__ == '__main__': unittest.main()
";
const UNIT_RESULTS: &[&str] = &[
    "pass test_cart.py::Cart::test_adds <test_adds>",
    "FAIL test_cart.py::Cart::test_breaks <test_breaks>",
    "FAIL test_cart.py::Cart::test_each <test_each>",
    "skip test_cart.py::Cart::test_known <test_known>",
    "skip test_cart.py::Cart::test_later <test_later>",
];

#[test]
fn unittest_gives_each_result_however_it_is_started() {
    let project = Project::new(&[
        ("test_cart.py", UNIT),
        (
            "Makefile",
            "test:\n\tPYTHONPATH=. python3 -m unittest test_cart\n",
        ),
    ]);
    let by_hand = "python3 -c 'import unittest as u
u.TextTestRunner().run(u.TestLoader().discover(\".\"))'";
    for (script, code) in [
        ("python3 -m unittest", 1),
        ("python3 test_cart.py", 1),
        ("make test", 2),
        (by_hand, 0),
    ] {
        let run = project.run(script);
        run.gives(code, UNIT_RESULTS)
            .explains("2 != 3")
            .explains("x=0")
            .prints("Ran 5 tests");
    }
    project
        .run("python3 -m unittest -f")
        .gives(1, &UNIT_RESULTS[..2]);

    project.write("test_other.py", EXITS);
    project
        .run("python3 -m unittest")
        .is_unusable("started unittest");
    let select = |file, names| project.select("python3 -m unittest -f", &[file], names);
    select("test_cart.py", &["test_breaks", "test_each"]).gives(0, &UNIT_RESULTS[1..3]);
    select("gone.py", &[]).gives(0, &[]);
}

#[test]
fn unittest_names_what_fails_outside_a_test() {
    let set_up = "
import unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError('no database')
    def test_a(self): pass
";
    let project = Project::new(&[("test_a.py", set_up), ("test_b.py", "def (")]);
    let expected = [
        "FAIL test_a.py::A::setUpClass <>",
        "FAIL test_b.py::(suite) <>",
    ];
    let run = project.run("python3 -m unittest");
    run.gives(1, &expected)
        .explains("no database")
        .explains("SyntaxError");
    project
        .run("python3 -m unittest test_b")
        .gives(1, &expected[1..]);
}
