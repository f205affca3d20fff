//! Keeps Python environments, which name a project by its path, from mixing up its copies.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use cohort_config::Env;
use cohort_git::Repo;

use super::Site;
use crate::{Engine, Result, error::At};

/// It runs inside whichever interpreter starts, so no environment has to be found beforehand.
const START_UP: &str = include_str!("sitecustomize.py");

impl Engine {
    fn start_up_folder(&self) -> PathBuf {
        self.0.layout.workspaces.join("python")
    }

    /// Writes the module that [`python_env`](Self::python_env) has Python load.
    pub(crate) fn install_python_start_up(&self) -> Result<()> {
        let folder = self.start_up_folder();
        let module = folder.join("sitecustomize.py");
        if fs::read(&module).is_ok_and(|text| text == START_UP.as_bytes()) {
            return Ok(());
        }
        let draft = folder.join(format!("draft-{:08x}", fastrand::u32(..)));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&draft, START_UP))
            .and_then(|()| fs::rename(&draft, &module))
            .at(module)
    }

    /// The variables with which Python imports the project's code from `site`.
    pub(super) fn python_env(&self, repo: &Repo, site: &Site) -> BTreeMap<String, String> {
        let mut search = self.start_up_folder().display().to_string();
        if let Some(users) = self.0.env.get("PYTHONPATH").filter(|it| !it.is_empty()) {
            search = format!("{search}:{users}");
        }
        let text = |path: &Path| path.display().to_string();
        let variables = [
            ("PYTHONPATH", search),
            ("COHORT_CHECKOUT", text(repo.root())),
            ("COHORT_WORKSPACE", text(site.git.directory())),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }
}

/// The active virtual environment, if it has the checkout as an editable install. Installing the
/// project from a workspace would point it there.
pub(crate) fn venv_bound_to(checkout: &Path, env: &Env) -> Option<PathBuf> {
    let venv = PathBuf::from(env.get("VIRTUAL_ENV")?);
    let entries = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.path())
    };
    let is_pointer = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".pth") || name.contains("_editable_")
    };
    let checkout = checkout.to_string_lossy();
    entries(venv.join("lib"))
        .flat_map(|version| entries(version.join("site-packages")))
        .filter(is_pointer)
        .any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(&*checkout)))
        .then_some(venv)
}
