//! What stays warm in a Cargo project, with real Cargo.

use super::*;

#[test]
fn a_clean_check_builds_the_project_again_and_its_dependencies_once() {
    let project = scripted(WRITE, "true");
    let counter = |name: &str| {
        let count = format!("echo >> {:?}", project.shared(name));
        format!(
            r#"fn main() {{
                println!("cargo::rerun-if-changed=build.rs");
                std::process::Command::new("sh").args(["-c", {count:?}]).status().unwrap();
            }}"#
        )
    };
    let manifest = |name| format!("package = {{ name = '{name}', edition = '2021' }}\n");
    let dependency = project.shared("dependency");
    fs::create_dir_all(dependency.join("src")).unwrap();
    fs::write(dependency.join("Cargo.toml"), manifest("theirs")).unwrap();
    fs::write(dependency.join("build.rs"), counter("theirs")).unwrap();
    fs::write(dependency.join("src/lib.rs"), "").unwrap();
    project.sh(r#"cd "$SHARED/dependency"; git init -q; git add .
        git -c user.name=Test -c user.email=test@example.com commit -qm Start"#);
    let source = format!(
        "dependencies.theirs.git = 'file://{}'\n",
        dependency.display()
    );
    project
        .write("Cargo.toml", manifest("ours") + &source)
        .write("build.rs", counter("ours"))
        .write("src/lib.rs", "")
        .write(".gitignore", "target\n")
        .suite("full", "cargo build -q")
        .set(json!({"checks": {"maxConcurrent": 1}}))
        .sh("CARGO_NET_OFFLINE=false cargo fetch");
    project.commit("Add a crate").run(plan_of(["a"])).expect(0);
    // The base and what lands are both checked clean.
    assert_eq!(project.shared_lines("ours").len(), 2);
    assert_eq!(project.shared_lines("theirs").len(), 1);
}
