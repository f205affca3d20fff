use super::{Project, Toolchain, check};

const MANIFESTS: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "requirements.txt",
    "requirements-dev.txt",
    "pytest.ini",
    "conftest.py",
];
/// How many test files are read to tell which runner they were written for.
const SAMPLE: usize = 8;

pub(super) fn detect(project: Project<'_>) -> Option<Toolchain> {
    let manifests: Vec<String> = MANIFESTS
        .into_iter()
        .filter_map(|name| project.text(name))
        .collect();
    if manifests.is_empty() {
        return None;
    }
    // -B: cached bytecode would be left as untracked files, and go stale in a reused workspace.
    let (python, setup) = if project.commits("uv.lock") {
        ("uv run --frozen python -B", Some("uv sync --frozen"))
    } else if project.commits("poetry.lock") {
        (
            "poetry run python -B",
            Some("poetry install --no-interaction"),
        )
    } else {
        ("python3 -B", None)
    };
    let names_pytest = manifests.iter().any(|text| text.contains("pytest"))
        || ["pytest.ini", "conftest.py", "tests/conftest.py"]
            .into_iter()
            .any(|name| project.has(name));
    let tests = ["tests", "test", "."]
        .into_iter()
        .map(|dir| (dir, sample_tests(project, dir)))
        .find(|(_, tests)| !tests.is_empty());
    // unittest finds nothing in tests written for pytest, and older versions call that a pass.
    let is_unittest = |test: &String| {
        test.contains("unittest") && test.contains("TestCase") && !test.contains("pytest")
    };
    let full = match tests {
        Some((dir, tests)) if !names_pytest && tests.iter().all(is_unittest) => {
            let top = if project.has(format!("{dir}/__init__.py")) {
                " -t ."
            } else {
                ""
            };
            vec![check(
                "unittest",
                format!("{python} -m unittest discover -s {dir}{top}"),
            )]
        }
        None if !names_pytest => Vec::new(),
        _ => vec![check("pytest", format!("{python} -m pytest -q"))],
    };
    Some(Toolchain {
        quick: Vec::new(),
        full,
        setup: setup.map(str::to_owned),
    })
}

fn sample_tests(project: Project<'_>, dir: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project.0.join(dir))
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with("test") && name.ends_with(".py"))
        .collect();
    names.sort();
    names
        .iter()
        .take(SAMPLE)
        .filter_map(|name| project.text(format!("{dir}/{name}")))
        .collect()
}
