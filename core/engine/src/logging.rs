//! Cohort's own log, on stderr.

use std::{
    io::{self, Write},
    sync::Arc,
};

use tracing_subscriber::{
    filter::{Targets, filter_fn},
    prelude::*,
};

use crate::settings::Settings;

/// Starts the log with keys hidden, as `COHORT_LOG` says, or else at the `default` level.
pub(crate) fn start(settings: Arc<Settings>, default: Option<&str>) {
    let asked = settings.env.get("COHORT_LOG").filter(|it| !it.is_empty());
    let filter = match asked
        .map(String::as_str)
        .or(default)
        .map(str::parse::<Targets>)
    {
        Some(Ok(filter)) => filter,
        Some(Err(error)) => return eprintln!("COHORT_LOG: {error}. Try `debug`"),
        None => return,
    };
    // A library's log could hold a password that Cohort does not know.
    let own = filter_fn(|it| it.target().starts_with("cohort"));
    let lines = tracing_subscriber::fmt::layer().with_writer(move || Masked(settings.clone()));
    let _ = tracing_subscriber::registry()
        .with(filter)
        .with(own)
        .with(lines)
        .try_init();
}

/// Gets each line of the log whole.
struct Masked(Arc<Settings>);

impl Write for Masked {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = self
            .0
            .secrets()
            .hide_in_output(&String::from_utf8_lossy(line));
        io::stderr().write_all(text.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
