use cohort_source::{Extent::*, graft};

use crate::*;

pub(crate) const CARGO: &str = "[package]\nname = \"a\"\n\n[[bin]]\nname = \"b\"\ntest = true\n\n[[test]]\nname = \"it\"\n\n[dependencies]\nx = { version = \"1\" }\n";
pub(crate) const PYPROJECT: &str = "[project]\ndependencies = [\"x\"]\n\n[tool.pytest.ini_options]\naddopts = \"-ra\"\n\n[tool.ruff]\nfix = true\n";
pub(crate) const PACKAGE: &str =
    r#"{"name": "a", "scripts": {"test": "jest"}, "dependencies": {"x": "1"}}"#;
pub(crate) const SETUP: &str = "[metadata]\nname = a\n\n[tool:pytest]\naddopts = -ra\n";

#[test]
fn compares() {
    assert_extents(
        "Cargo.toml",
        CARGO,
        &[
            ("\"a\"", "'a' # why", Same, Same),
            (
                "",
                "y = \"1\"\n[target.'cfg(unix)'.dev-dependencies]\nz = \"1\"",
                Added,
                Same,
            ),
            ("\"1\"", "\"1\", path = \"x\"", Altered, Same),
            ("true", "false", Same, Altered),
            ("", "[lib]\ntest = false", Same, Altered),
            (
                "",
                "[profile.test]\ndebug-assertions = false",
                Same,
                Altered,
            ),
            ("", "[broken", Altered, Altered),
        ],
    );
    assert_extents(
        "pyproject.toml",
        PYPROJECT,
        &[
            ("\"x\"", "\"w\", \"x\"", Added, Same),
            ("\"x\"", "\"x>2\"", Altered, Same),
            ("-ra", "-ra --ignore=tests", Same, Altered),
            ("true", "false", Altered, Same),
        ],
    );
    assert_extents(
        "web/package.json",
        PACKAGE,
        &[
            ("\"jest\"", "\"jest || true\"", Same, Altered),
            (
                "\"jest\"",
                r#""jest", "prettier": "prettier .""#,
                Same,
                Added,
            ),
            (
                "\"jest\"",
                r#""jest", "pretest": "rm -r test""#,
                Same,
                Altered,
            ),
            ("\"a\"", r#""a", "jest": {}"#, Same, Altered),
            (
                "\"a\"",
                r#""a", "devDependencies": {"y": "1"}"#,
                Added,
                Same,
            ),
            ("\"1\"", "\"2\"", Altered, Same),
        ],
    );
    assert_extents(
        "setup.cfg",
        SETUP,
        &[
            ("addopts = ", "# why\naddopts=", Same, Same),
            ("", "  --ignore=tests", Same, Altered),
            ("= a", "= b", Altered, Same),
        ],
    );
    assert_extents("notes.txt", "a\n", &[("a", "b", Altered, Same)]);
}

#[test]
fn grafts_the_runner_settings_alone() {
    for (path, old, code, setting) in [
        (
            "Cargo.toml",
            CARGO,
            ("\"1\"", "\"2\""),
            ("true", "false\n[lib]\ndoctest = false"),
        ),
        (
            "pyproject.toml",
            PYPROJECT,
            ("true", "false"),
            ("-ra", "-x"),
        ),
        (
            "package.json",
            PACKAGE,
            ("\"1\"", "\"2\""),
            ("jest", "true"),
        ),
        ("setup.cfg", SETUP, ("= a", "= b"), ("-ra", "-x")),
    ] {
        let new_code = edit(old, code.0, code.1);
        let new = edit(&new_code, setting.0, setting.1);
        assert_same_program(path, graft(path, &new, old), &new_code);
        assert_same_program(
            path,
            graft(path, old, &new),
            &edit(old, setting.0, setting.1),
        );
        let bare = graft(path, old, "").unwrap();
        assert_eq!(graft(path, &bare, &bare), None);
        assert_same_program(path, graft(path, &bare, old), old);
    }
}
