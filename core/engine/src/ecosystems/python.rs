//! Keeps Python environments, which name a project by its path, from mixing up its copies.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use cohort_config::Env;

use crate::{
    error::Result,
    system::{children, name_of, write_file},
};

/// It runs inside whichever interpreter starts, so no environment has to be found beforehand.
const START_UP: &str = include_str!("sitecustomize.py");

/// Writes the module that [`env`] has Python load into the folder of `pools`.
pub(crate) fn install(pools: &Path) -> Result<()> {
    write_file(&pools.join("python/sitecustomize.py"), START_UP)
}

/// The variables with which Python imports the project's code from `workspace`.
pub(crate) fn env(
    pools: &Path,
    checkout: &Path,
    workspace: &Path,
    env: &Env,
) -> BTreeMap<String, String> {
    let text = |path: &Path| path.display().to_string();
    let mut search = text(&pools.join("python"));
    if let Some(users) = env.get("PYTHONPATH").filter(|it| !it.is_empty()) {
        search = format!("{search}:{users}");
    }
    let variables = [
        ("PYTHONPATH", search),
        ("COHORT_CHECKOUT", text(checkout)),
        ("COHORT_WORKSPACE", text(workspace)),
    ];
    variables.map(|(name, value)| (name.into(), value)).into()
}

/// The active virtual environment, if it has the checkout as an editable install. Installing the
/// project from a workspace would point it there.
pub(crate) fn venv_bound_to(checkout: &Path, env: &Env) -> Option<PathBuf> {
    let venv = PathBuf::from(env.get("VIRTUAL_ENV")?);
    let is_pointer =
        |file: &PathBuf| name_of(file).ends_with(".pth") || name_of(file).contains("_editable_");
    let checkout = checkout.to_string_lossy();
    children(&venv.join("lib"))
        .flat_map(|version| children(&version.join("site-packages")))
        .filter(is_pointer)
        .any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(&*checkout)))
        .then_some(venv)
}
