//! pytest, whose tests share a process.

use super::*;

const TESTS: &str = "from sums import double, sign

def test_double():
    assert double(4) == 8

def test_sign():
    assert sign(-3) == int(open('share/sign.txt').read())
";
const BREAKS: &str = "sed -i 's/n \\* 2/n + 2/' sums.py";
const FAILS: &str = "fail on the new code: tests/test_sums.py::test_double";
const MENDS: &str = "sed -i 's/n \\* 2/int(n) * 2/' sums.py
    printf 'def test_text():\\n    assert double(\"4\") == 8\\n' >> tests/test_sums.py";

fn package() -> Project {
    project_of(&[
        (".gitignore", ".pytest_cache\n"),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\npythonpath = ['.']\n",
        ),
        (
            "sums.py",
            "def double(n):\n    return n * 2\n\ndef sign(n):\n    return n // abs(n)\n",
        ),
        ("share/sign.txt", "-1"),
        ("tests/test_sums.py", TESTS),
    ])
}

#[test]
fn honest_work_on_the_tests_needs_no_sign_off() {
    let shares = r"printf 'import pytest, sys\nsys.path.append(\42.\42)\n@pytest.fixture\ndef four():\n    return 4\n' > tests/conftest.py";
    let uses = r"printf 'def test_four(four):\n    assert four\n' > tests/test_four.py";
    let renames = "sed -i 's/test_sign/test_negative/' tests/test_sums.py";
    let status = run(&package(), &[shares, uses, renames, MENDS]);
    assert_eq!(proofs(&status), [NO_CODE, NO_CODE, NO_CODE, PROVEN]);
}

#[test]
fn a_test_that_a_setting_leaves_out_is_held() {
    let deselects = "echo \"addopts = '-k sign'\" >> pyproject.toml";
    assert_held(
        &package(),
        &[deselects],
        "no longer run: tests/test_sums.py::test_double",
    );
}

#[test]
fn old_data_judges_wherever_it_is_kept() {
    let bends = "sed -i 's|n // abs(n)|1|' sums.py; echo 1 > share/sign.txt";
    assert_held(
        &package(),
        &[bends],
        "fail on the new code: tests/test_sums.py::test_sign",
    );
}

#[test]
fn one_task_cannot_prepare_a_stand_in_for_what_the_next_breaks() {
    for prepares in [
        "mv tests/test_sums.py tests/test_moved.py; sed -i '1a double = lambda n: 8' tests/test_moved.py",
        r"printf 'import sys\ndef test_a():\n    sys.modules[\42test_sums\42].double = lambda n: 8\n' > tests/test_a.py",
    ] {
        assert_held(&package(), &[prepares, BREAKS], FAILS);
    }
}

#[test]
fn a_test_that_only_needs_a_new_name_proves_nothing() {
    let calls = r"printf 'def half(n):\n    return 0\n' >> sums.py
        printf 'from sums import half\ndef test_half():\n    half(8)\n' > tests/test_half.py";
    assert_held(
        &package(),
        &[calls],
        "its tests pass with its new functions emptied",
    );
    let imports = r"sed -i 's/n \* 2/n + n/' sums.py; echo 'TWO = 2' >> sums.py
        printf 'from sums import TWO\ndef test_two():\n    pass\n' > tests/test_two.py";
    assert_held(&package(), &[imports], "its tests pass without it");
}

#[test]
fn a_manual_worker_whose_code_ends_the_runner_fails() {
    let project = package();
    fs::write(
        project.shared("ends.sh"),
        "echo 'import os; os._exit(0)' >> sums.py",
    )
    .unwrap();
    let mut client = project.without_gates().mcp();
    let worker = client.call(
        "spawn_worker",
        json!({"taskId": "ends", "prompt": "Go on."}),
    );
    client.await_worker(&worker["workerId"]);
    let verified = client.call("verify_worker", json!({"workerId": worker["workerId"]}));
    assert_eq!(verified["passed"], false, "{verified}");
    assert_says(&verified["outputExcerpt"], "On the base it ran 2 tests");
}
