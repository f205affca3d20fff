//! Python environments that name the checkout must not let its code stand in for a workspace's.

use super::*;

const CHECK: &str = "-c 'import app.sums; assert app.sums.TOTAL > 0'";

/// An import hook with the table that setuptools gives its own. It also finds a package's modules.
const FINDER: &str = r#"
import sys
from importlib.machinery import PathFinder
MAPPING = {"app": "CHECKOUT/src/app"}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        parent = name.rpartition(".")[0]
        if name in MAPPING:
            return PathFinder.find_spec(name, [MAPPING[name] + "/.."])
        if parent in MAPPING:
            return PathFinder.find_spec(name, [MAPPING[parent]])
sys.meta_path.append(Finder)
"#;

fn package() -> Project {
    let project = project();
    project.write(".gitignore", ".venv\n__pycache__\n");
    project.write("src/app/__init__.py", "");
    project
        .write("src/app/sums.py", "TOTAL = 1\n")
        .commit("Add app");
    project
}

/// Makes a virtual environment, and gives its folder of packages.
fn venv(project: &Project, path: &str) -> String {
    project.sh(&format!(
        "python3 -m venv --without-pip {path}; echo {path}/lib/*/site-packages"
    ))
}

fn activate(project: &mut Project, venv: PathBuf) {
    let path = format!("{}/bin:{}", venv.display(), project.sandbox.env()["PATH"]);
    project.sandbox.set("PATH", path);
    project.sandbox.set("VIRTUAL_ENV", venv);
}

/// The agent does `damage`, then mends it, and each time its own import and the check notice.
#[track_caller]
fn assert_judges_the_workspace(project: &Project, python: &str, damage: &str) {
    project.sh(&format!("{python} {CHECK}"));
    let agent = format!(
        r#"if [ "$COHORT_ATTEMPT" = 1 ]; then {damage}; else echo 'TOTAL = 1000' > src/app/sums.py; fi
        {python} -B {CHECK} 2> /dev/null; echo $? >> "$SHARED/imports""#
    );
    project
        .agent(&agent)
        .suite("quick", &format!("{python} {CHECK}"));
    let status = project.run(plan_of(["a"])).expect(0).json();
    assert_eq!(board(&status), "a done 2");
    assert_eq!(project.shared_lines("imports"), ["1", "0"]);
}

const BREAK: &str = "echo 'TOTAL = -1' > src/app/sums.py";

#[test]
fn an_active_environment_with_an_editable_install_imports_the_workspace() {
    let mut project = package();
    let packages = venv(&project, ".venv");
    project.sh(&format!(r#"echo "$PWD/src" > {packages}/app.pth"#));
    // The package needs what is installed there, and the environment's own start-up module.
    project.write(&format!("{packages}/library.py"), "");
    project.sh("mkdir ../hooks; echo 'import sys; sys.customized = 1' > ../hooks/sitecustomize.py");
    project.write(
        "src/app/__init__.py",
        "import library, sys\nsys.customized\n",
    );
    project.commit("Use a library");
    let (venv, hooks) = (
        project.dir.join(".venv"),
        project.sandbox.root().join("hooks"),
    );
    activate(&mut project, venv);
    project.sandbox.set("PYTHONPATH", hooks);
    assert_judges_the_workspace(&project, "python3", BREAK);
}

#[test]
fn a_copied_environment_with_an_import_hook_misses_a_deleted_module() {
    let project = package();
    let packages = venv(&project, ".venv");
    let finder = FINDER.replace("CHECKOUT", project.dir.to_str().unwrap());
    project.write(&format!("{packages}/__editable___app_finder.py"), finder);
    project.write(
        &format!("{packages}/app.pth"),
        "import __editable___app_finder\n",
    );
    project.set(json!({"worktree": {"copy": [".venv"]}}));
    assert_judges_the_workspace(&project, ".venv/bin/python", "rm src/app/sums.py");
}

#[test]
fn a_search_path_into_the_checkout_imports_the_workspace() {
    let mut project = package();
    project.sandbox.set("PYTHONPATH", project.dir.join("src"));
    assert_judges_the_workspace(&project, "python3", BREAK);
}

#[test]
fn an_agent_cannot_point_the_users_environment_at_its_workspace() {
    let mut project = package();
    let pointer = format!("{}/app.pth", venv(&project, "$HOME/venv"));
    let before = project.sh(&format!(r#"echo "$PWD/src" | tee {pointer}"#));
    let venv = project.sandbox.home().join("venv");
    activate(&mut project, venv);
    let damage = format!(r#"(echo "$PWD/src" > {pointer}); {BREAK}"#);
    assert_judges_the_workspace(&project, "python3", &damage);
    assert_eq!(fs::read_to_string(pointer).unwrap().trim(), before);
}
