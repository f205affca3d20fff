//! `cohort config`.

use std::path::Path;

use cohort_engine::Engine;
use serde_json::json;

use crate::{
    error::{Exit, Result},
    term,
};

#[derive(Debug, clap::Args)]
pub(crate) struct ConfigArgs {
    /// Print a list of {key, value, origin}
    #[arg(long)]
    json: bool,
}

/// Values keep their `${VAR}` placeholders, so no variable's value is shown.
pub(crate) fn config(engine: &Engine, args: &ConfigArgs) -> Result {
    let config = engine.config();
    let mut settings = config.explain();
    for setting in &mut settings {
        if let Ok(relative) = Path::new(&setting.origin).strip_prefix(engine.project()) {
            setting.origin = relative.display().to_string();
        }
    }
    let text = if args.json {
        format!("{:#}", json!(settings))
    } else {
        let lines = settings
            .iter()
            .map(|it| format!("{} = {}  # {}", it.key, it.value, it.origin));
        Vec::from_iter(lines).join("\n")
    };
    term::out(engine.hide_keys(&text));
    for note in config.notes() {
        term::err(format_args!("note: {note}"));
    }
    Ok(Exit::Done)
}
