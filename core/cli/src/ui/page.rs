//! The page for an address. All its state is in the query, so links, reloads and Back just work.

use std::sync::Arc;

use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::Html,
};
use cohort_engine::{Engine, EngineError, EventFilter, Page, Result, RunId};
use cohort_report::{Audience, Line, TaskReport, Tone, events};
use cohort_worker::TaskId;
use maud::{DOCTYPE, Markup, html};
use serde::Deserialize;

use super::{App, drawer::drawer, forms, pending, plan};
use crate::{
    report::{
        RenderContext, clip, diff, evidence, finish, graph, moment, overview, panel, tasks,
        timeline,
    },
    view::{self, time_of},
};

const MOST_LISTED: usize = 1_000;
const LOG_EVENTS: u32 = 500;
const SHOWN_RUNS: u32 = 200;
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath d='M12 4A5.500 5.500 0 1 0 12 12' fill='none' stroke='%232f5fe0' stroke-width='3'/%3E%3C/svg%3E";

/// What an address asks for.
#[derive(Debug, Deserialize)]
pub(super) struct Place {
    #[serde(skip)]
    pass: String,
    run: Option<RunId>,
    #[serde(default)]
    pub(super) view: View,
    task: Option<TaskId>,
    #[serde(default)]
    pub(super) tab: Tab,
    /// The filter's text. The script adds it to each request, and links leave it out.
    #[serde(default)]
    find: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(super) enum View {
    #[default]
    Overview,
    Tasks,
    Plan,
    Evidence,
    Changes,
    Log,
    Runs,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(super) enum Tab {
    #[default]
    Summary,
    Log,
    Diff,
    Checks,
}

impl View {
    const ALL: [Self; 7] = [
        Self::Overview,
        Self::Tasks,
        Self::Plan,
        Self::Evidence,
        Self::Changes,
        Self::Log,
        Self::Runs,
    ];
}

impl Tab {
    pub(super) const ALL: [Self; 4] = [Self::Summary, Self::Log, Self::Diff, Self::Checks];
}

impl Place {
    pub(super) fn of_view(&self, view: View) -> String {
        let run = self.run.as_ref().map(|id| format!("&run={id}"));
        format!("?{}{}&view={view:?}", self.pass, run.unwrap_or_default())
    }

    pub(super) fn of_task(&self, task: &TaskId, tab: Tab) -> String {
        format!("{}{task}", self.task_link(tab))
    }

    fn task_link(&self, tab: Tab) -> String {
        format!("{}&tab={tab:?}&task=", self.of_view(self.view))
    }

    fn finds(&self, task: &TaskReport) -> bool {
        let domain = task.domain.as_deref().unwrap_or_default();
        let text =
            format!("{} {} {} {domain}", task.id, task.title, task.standing()).to_lowercase();
        self.find
            .to_lowercase()
            .split_whitespace()
            .all(|word| text.contains(word))
    }
}

type Reply = Result<Html<String>, (StatusCode, String)>;

pub(super) async fn whole(State(app): State<Arc<App>>, Query(place): Query<Place>) -> Reply {
    let (content, pass) = (draw(app.clone(), place).await?, app.guard.pass());
    Ok(Html(finish(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Cohort" }
                link rel="icon" href=(ICON);
                link rel="stylesheet" href={ "/app.css?" (pass) };
                script type="module" src={ "/app.js?" (pass) } {}
            }
            body {
                (content) div #alerts role="alert" { p #offline hidden {} p #refusal hidden {} }
            }
        }
    })))
}

/// The part of the page that changes.
pub(super) async fn view(State(app): State<Arc<App>>, Query(place): Query<Place>) -> Reply {
    Ok(Html(finish(draw(app, place).await?)))
}

async fn draw(app: Arc<App>, mut place: Place) -> Result<Markup, (StatusCode, String)> {
    app.guard.pass().clone_into(&mut place.pass);
    // A large report takes a while, and this runtime may be supervising agents.
    let runtime = tokio::runtime::Handle::current();
    let drawing = tokio::task::spawn_blocking(move || runtime.block_on(content(&app, place)));
    match drawing.await {
        Ok(Ok(markup)) => Ok(markup),
        Ok(Err(EngineError::NoRun)) => Ok(html! {
            div #app data-title="Cohort" { main { (panel("empty", "No run yet", html! {
                p {
                    "Start one with " code { "cohort run \"OBJECTIVE\"" } ", and it will show here."
                }
            })) } }
        }),
        Ok(Err(error)) => Err((
            StatusCode::CONFLICT,
            Audience::Page.explain(&error, error.hint()),
        )),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

async fn content(app: &App, mut place: Place) -> Result<Markup> {
    let engine = &app.engine;
    let report = view::report(engine, place.run.as_ref()).await?;
    let (run, latest) = (&report.summary.run_id, engine.run(None)?.id);
    // The page stays with the run that it first showed, whatever starts later.
    place.run = Some(run.clone());
    let place = &place;
    let newer = html! {
        @if latest != *run { a #newer href={ "?" (place.pass) "&run=" (latest) } { "Open the newest run" } }
    };
    let mut listed: Vec<_> = report
        .tasks
        .iter()
        .filter(|task| place.finds(task))
        .collect();
    let found = listed.len();
    listed.truncate(MOST_LISTED);
    let context = RenderContext {
        report: &report,
        task_link: place.task_link(place.tab),
        selected: place.task.as_ref(),
        is_filtered: found < report.tasks.len(),
        listed,
    };
    let body = match place.view {
        View::Overview => html! { (graph::graph(&context)) (timeline::timeline(&context)) },
        View::Tasks => tasks::table(&context),
        View::Plan => plan::view(engine, &report)?,
        View::Evidence => evidence::evidence(&context),
        View::Changes => {
            let files = engine.diff(run, None, diff::MOST_BYTES).await;
            let diff = match diff::diff(&files, &[]) {
                diff if forms::is_steerable(&report) => forms::commentable(run, None, diff),
                diff => diff,
            };
            panel("changes", "Integrated changes", diff)
        }
        View::Log => panel(
            "journal",
            "Log",
            html! {
                div.scroll.tall data-follow tabindex="0" {
                    (log(engine, run, &EventFilter::Steps)?)
                }
            },
        ),
        View::Runs => panel("runs", "Runs", runs(engine, run, place)?),
    };
    let drawer = match report
        .tasks
        .iter()
        .find(|task| Some(&task.id) == context.selected)
    {
        Some(task) => drawer(engine, &context, task, place).await?,
        None => html! {},
    };
    let pending = pending::actions(engine, &context, place).await?;
    let has_list = matches!(place.view, View::Overview | View::Tasks);
    Ok(html! {
        div #app data-run=(run) data-title=(overview::title(&report))
            data-moving[pending::is_live(&report)] {
            main {
                (overview::heading(&report, newer, pending::controls(&report)))
                @if let Some(mistake) = &app.mistake { p #mistake .notice.prose { (mistake) } }
                (overview::landed_part(&context))
                (pending)
                (overview::cards(&context))
                nav #views .tabs aria-label="Views" {
                    @for view in View::ALL {
                        a href=(place.of_view(view))
                            aria-current=[(view == place.view).then_some("page")] {
                            (format!("{view:?}"))
                        }
                    }
                    span.quiet {
                        @if has_list && context.listed.len() < report.tasks.len() {
                            "Listing " (context.listed.len()) " of " (report.tasks.len())
                            @if found > MOST_LISTED { ". Filter to see the rest" }
                        }
                    }
                    input #find type="search" hidden[!has_list] placeholder="Filter tasks  /"
                        aria-label="Filter tasks by name, status or domain";
                }
                (body)
            }
            (drawer)
        }
    })
}

fn runs(engine: &Engine, current: &RunId, place: &Place) -> Result<Markup> {
    let runs = engine.runs(Page::first(SHOWN_RUNS))?;
    Ok(html! {
        div.scroll { table {
            thead {
                tr {
                    th { "Run" }
                    th { "State" } th { "Started" } th.number { "Tasks done" } th.number { "Cost" }
                }
            }
            tbody data-roving { @for run in &runs {
                @let status = engine.status(Some(&run.id), Page::first(0))?;
                tr id=(run.id) {
                    td {
                        a href={ "?" (place.pass) "&run=" (run.id) }
                            aria-current=[(run.id == *current).then_some("true")] {
                            (clip(run.objective.as_deref().unwrap_or(run.id.as_str()), 100))
                        }
                    }
                    td {
                        span.badge.(overview::tone(status.state)) { (status.state.replace('_', " ")) }
                    }
                    td { (moment(run.created_at)) }
                    td.number data-label="Done" { (status.counts.done) " of " (status.counts.total) }
                    td.number data-label="Cost" { (status.spend) }
                }
            } }
        } }
    })
}

/// The latest events, in the words of `cohort logs`.
pub(super) fn log(engine: &Engine, run: &RunId, filter: &EventFilter) -> Result<Markup> {
    let mut entries = engine.events(run, filter, None, LOG_EVENTS)?;
    if let EventFilter::Task(_) = filter {
        entries.iter_mut().for_each(|entry| entry.task_id = None);
    }
    Ok(html! {
        div.lines {
            @if entries.is_empty() { p.quiet { "Nothing has happened yet." } }
            @if entries.len() == LOG_EVENTS as usize {
                p.quiet { "Earlier events are in `cohort logs`." }
            }
            @for entry in &entries {
                @if let Some(line) = events::in_full(entry, &time_of(entry)) {
                    div.(class(line.tone)) data-key=(entry.seq) { (line.text) }
                }
            }
        }
    })
}

/// Lines without the indent that a terminal gives them.
pub(super) fn lines(lines: &[Line]) -> Markup {
    html! {
        @for line in lines {
            div.(class(line.tone)) { (line.text.strip_prefix("  ").unwrap_or(&line.text).replace("\n  ", "\n")) }
        }
    }
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Heading => "title",
        Tone::Quiet => "quiet",
        Tone::Good => "done",
        Tone::Warning => "held",
        Tone::Bad => "failed",
    }
}
