//! Editing a plan in the person's editor.

use std::{env, fs, path::Path};

use cohort_engine::{Engine, Plan, RunId};
use tempfile::TempPath;
use tokio::process::Command;

use crate::error::{CliError, Result};

/// The person's version of a plan. It is kept until the run takes it, so a slip loses no edit.
#[derive(Default)]
pub(crate) struct Draft(Option<TempPath>);

impl Draft {
    /// Opens the draft, or else the run's plan, and puts what is saved in the plan's place.
    pub(crate) async fn edit(&mut self, engine: &Engine, id: &RunId) -> Result<()> {
        let original = engine.plan(id)?;
        let path = match self.0.take() {
            Some(path) => path,
            None => write(&original)?,
        };
        let path = self.0.insert(path);
        open_editor(path).await?;
        let edited = Plan::read(path).map_err(CliError::rejected)?;
        engine.edit_plan(id, &original, edited).await?;
        self.0 = None;
        Ok(())
    }

    /// Leaves the draft's file where it is, and gives its path.
    pub(crate) fn keep(self) -> Option<std::path::PathBuf> {
        self.0?.keep().ok()
    }
}

fn write(plan: &Plan) -> Result<TempPath> {
    let file = tempfile::Builder::new()
        .prefix("cohort-plan-")
        .suffix(".yaml")
        .tempfile()?;
    fs::write(
        &file,
        serde_yaml::to_string(plan).map_err(CliError::failed)?,
    )?;
    Ok(file.into_temp_path())
}

async fn open_editor(path: &Path) -> Result<()> {
    let mut chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| env::var(name).ok());
    let editor = chosen.find(|editor| !editor.trim().is_empty());
    let editor = editor.as_deref().unwrap_or("vi");
    // As in git, the variable is a command line. Stdout may be kept for JSON, or be a pipe.
    let script = format!("[ -t 1 ] || exec >&2; {editor} \"$1\"");
    let status = Command::new("sh")
        .args(["-c", &script, "sh"])
        .arg(path)
        .status()
        .await?;
    if !status.success() {
        return Err(CliError::failed(format!(
            "the editor `{editor}` ended with {status}. VISUAL or EDITOR names the one to use"
        )));
    }
    Ok(())
}
