//! `cohort report`, and the HTML that it shares with `cohort ui`.

pub(crate) mod diff;
mod document;
pub(crate) mod evidence;
pub(crate) mod graph;
mod layout;
pub(crate) mod overview;
pub(crate) mod tasks;
pub(crate) mod timeline;

use std::{fs, path::PathBuf};

use clap::{Args, ValueEnum};
use cohort_engine::Engine;
use cohort_report::{Line, Report, TaskReport, text::printable};
use cohort_worker::TaskId;
use maud::{Markup, html};

use crate::{
    args::WhichRun,
    error::{CliError, Exit, Result},
    term::{self, Stream},
    view::{self, local_time},
};

pub(crate) const STYLE: &str = concat!(include_str!("page.css"), include_str!("figures.css"));

#[derive(Debug, Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    run: WhichRun,
    /// Markdown suits a pull request, and HTML is one file that needs no other
    #[arg(long, value_enum, default_value_t = Format::Markdown)]
    format: Format,
    /// Write to this file, in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Html,
    Json,
}

/// A report, and what differs between the file and the page that draw it.
pub(crate) struct RenderContext<'a> {
    pub(crate) report: &'a Report,
    /// A task's address, less its id.
    pub(crate) task_link: String,
    pub(crate) selected: Option<&'a TaskId>,
    /// The tasks that lists and the timeline show.
    pub(crate) listed: Vec<&'a TaskReport>,
    /// Whether a filter chose them, so that the graph fades the others.
    pub(crate) is_filtered: bool,
}

pub(crate) async fn report(engine: &Engine, args: &ReportArgs) -> Result {
    let id = args.run.find(engine)?.id;
    let report = view::report(engine, Some(&id)).await?;
    let text = match args.format {
        Format::Markdown => report.markdown(),
        Format::Json => term::json(&report)?,
        Format::Html => {
            let files = engine.diff(&id, None, diff::MOST_BYTES).await;
            finish(document::document(&report, &files))
        }
    };
    let text = text.trim_end();
    match &args.output {
        Some(path) => fs::write(path, format!("{text}\n")).map_err(|error| {
            CliError::rejected(format!("cannot write {}: {error}", path.display()))
        })?,
        None => Stream::Out.try_print(&[Line::plain(text)])?,
    }
    Ok(Exit::Done)
}

/// The one way out for HTML. Maud has escaped the markup, and this takes out terminal escapes.
pub(crate) fn finish(markup: Markup) -> String {
    printable(&markup.into_string())
}

impl RenderContext<'_> {
    pub(crate) fn href(&self, task: &TaskId) -> String {
        format!("{}{task}", self.task_link)
    }

    fn is_selected(&self, task: &TaskReport) -> bool {
        self.selected == Some(&task.id)
    }
}

/// A titled box.
pub(crate) fn panel(id: &str, title: &str, body: Markup) -> Markup {
    html! { section.panel id=(id) aria-label=(title) { h2 { (title) } (body) } }
}

/// A task's status as a sign, a word and a colour.
pub(crate) fn badge(task: &TaskReport) -> Markup {
    html! { span.badge.(task.standing()) { (task.sign()) " " (task.standing()) } }
}

/// A moment, in the local time zone.
pub(crate) fn moment(at: u64) -> String {
    local_time(at, "%Y-%m-%d %H:%M")
}

/// `text` on one line of at most `columns`.
pub(crate) fn clip(text: &str, columns: usize) -> String {
    console::truncate_str(&printable(text).replace('\n', " "), columns, "…").into_owned()
}

/// `part` of `whole` as an SVG length.
fn percent(part: f64, whole: f64) -> String {
    let share = if whole > 0.0 { part / whole } else { 0.0 };
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

/// A bar of `parts` laid end to end, each with its class, on a track that stands for `whole`.
fn bar(parts: &[(&str, f64)], whole: f64, mark: Option<f64>) -> Markup {
    let starts = parts.iter().scan(0.0, |sum, (_, size)| {
        Some(std::mem::replace(sum, *sum + size))
    });
    html! {
        svg.bar aria-hidden="true" {
            @for ((class, size), start) in parts.iter().zip(starts) {
                rect.(class) x=(percent(start, whole)) width=(percent(*size, whole))
                    height="100%" {}
            }
            @if let Some(mark) = mark {
                rect.mark x=(percent(mark, whole)) width="2" height="100%" {}
            }
        }
    }
}
