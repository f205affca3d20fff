use serde_json::Value;

use super::{Project, Toolchain, check};

pub(super) fn detect(project: Project<'_>) -> Option<Toolchain> {
    let package: Value = serde_json::from_str(&project.text("package.json")?).ok()?;
    let (manager, install) = manager(
        project,
        package["packageManager"].as_str().unwrap_or_default(),
    );
    let script = |name: &str| {
        let body = package["scripts"][name].as_str()?;
        let is_placeholder = body.trim().is_empty() || body.contains("no test specified");
        let run = if name == "test" { "" } else { "run " };
        (!is_placeholder).then(|| check(name, format!("{manager} {run}{name}")))
    };
    let quick = Vec::from_iter(script("typecheck").or_else(|| script("type-check")));
    let mut full = Vec::from_iter(quick.iter().cloned().chain(script("test")));
    if full.is_empty() {
        full.extend(script("build"));
    }

    let has_dependencies = [
        "dependencies",
        "devDependencies",
        "optionalDependencies",
        "peerDependencies",
    ]
    .into_iter()
    .any(|key| {
        package[key]
            .as_object()
            .is_some_and(|listed| !listed.is_empty())
    });
    let has_members = !package["workspaces"].is_null() || project.has("pnpm-workspace.yaml");
    let setup = (has_dependencies || has_members).then(|| {
        if project.ignores("node_modules") {
            format!("{manager} {install}")
        } else {
            // Otherwise the installed packages would be committed as the agent's work.
            format!(
                "{manager} {install} && mkdir -p node_modules && echo '*' > node_modules/.gitignore"
            )
        }
    });
    Some(Toolchain { quick, full, setup })
}

/// The package manager, and how to have it install without writing a lock file.
fn manager(project: Project<'_>, declared: &str) -> (&'static str, &'static str) {
    let in_repository = |name| project.upward().any(|dir| dir.commits(name));
    let npm_locked = project.commits("package-lock.json") || project.commits("npm-shrinkwrap.json");
    let uses = |manager, lock| match declared.split_once('@') {
        Some((declared, _)) => declared == manager,
        None => project.has(lock) || (!npm_locked && in_repository(lock)),
    };
    if uses("pnpm", "pnpm-lock.yaml") {
        (
            "pnpm",
            if in_repository("pnpm-lock.yaml") {
                "install --frozen-lockfile"
            } else {
                "install --no-lockfile"
            },
        )
    } else if uses("yarn", "yarn.lock") {
        let is_modern = in_repository(".yarnrc.yml")
            || !(declared.is_empty() || declared.starts_with("yarn@1."));
        match (is_modern, in_repository("yarn.lock")) {
            (true, _) => ("yarn", "install --immutable"),
            (false, true) => ("yarn", "install --frozen-lockfile"),
            (false, false) => ("yarn", "install --no-lockfile"),
        }
    } else if npm_locked {
        ("npm", "ci --no-audit --no-fund")
    } else {
        ("npm", "install --no-package-lock --no-audit --no-fund")
    }
}
