//! `cohort ui`: a page on the loopback address that shows runs and steers them.

mod actions;
mod comments;
mod drawer;
mod forms;
mod guard;
mod page;
mod pending;
mod plan;

use std::{
    convert::Infallible,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::header::CONTENT_TYPE,
    middleware,
    response::{IntoResponse, Sse, sse},
    routing::{get, post},
};
use clap::Args;
use cohort_engine::{Changes, Engine, Parts, RunId, log_to_stderr};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::sleep,
};

use self::guard::Guard;
use crate::{
    error::{CliError, Exit, Result},
    report::STYLE,
    term,
};

/// The least time between two announcements of a change.
const CALM: Duration = Duration::from_millis(200);
/// Room for the largest plan that can be read.
const ORDER_BYTES: usize = 64 << 20;
/// One module, since an import would not carry the token.
const SCRIPT: &str = concat!(
    include_str!("forms.js"),
    include_str!("comments.js"),
    include_str!("app.js")
);

#[derive(Debug, Args)]
pub(crate) struct UiArgs {
    /// The run to open [default: whichever is the latest]
    run: Option<RunId>,
    /// The port to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

struct App {
    engine: Engine,
    guard: Guard,
    /// What is wrong with the config. While anything is, the page can only read and stop runs.
    mistake: Option<String>,
    /// The runs that this process carries on after an action.
    supervisors: Mutex<JoinSet<()>>,
}

pub(crate) async fn serve(parts: Parts, args: UiArgs) -> Result {
    let (engine, mistake) = Engine::open_to_watch(parts)?;
    log_to_stderr(&engine);
    let mistake = mistake.map(|mistake| format!(
        "{mistake}\nThis page can only read, pause and cancel. For more, mend the config and start `cohort ui` again."
    ));
    mistake
        .iter()
        .for_each(|it| term::err(format_args!("warning: {it}")));
    let run = args.run.map(|id| engine.run(Some(&id))).transpose()?;
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| {
            CliError::rejected(format!(
                "cannot listen on port {port}: {error}. Leave out --port to get a free one"
            ))
        })?;
    let app = Arc::new(App {
        engine: engine.clone(),
        guard: Guard::new(listener.local_addr()?.port())?,
        mistake,
        supervisors: Mutex::default(),
    });
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );

    let of_run = run
        .map(|run| format!("&run={}", run.id))
        .unwrap_or_default();
    term::out(format_args!("{}{of_run}", app.guard.address()));
    term::err("Open this address. Whoever has it can approve work. Ctrl-C closes the page.");
    let served = tokio::select! {
        served = axum::serve(listener, router(&app)).into_future() => served,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    app.stop_supervising().await;
    engine.shutdown().await;
    served?;
    Ok(Exit::Done)
}

fn router(app: &Arc<App>) -> Router {
    let style = async || {
        (
            [(CONTENT_TYPE, "text/css")],
            [STYLE, include_str!("app.css"), include_str!("forms.css")].concat(),
        )
    };
    let script = async || ([(CONTENT_TYPE, "text/javascript")], SCRIPT);
    Router::new()
        .route("/", get(page::whole))
        .route("/view", get(page::view))
        .route("/changes", get(changes))
        .route(
            "/act",
            post(actions::act).layer(DefaultBodyLimit::max(ORDER_BYTES)),
        )
        .route("/app.css", get(style))
        .route("/app.js", get(script))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .with_state(app.clone())
}

/// An event whenever the project's state has changed. It says no more than that.
async fn changes(State(app): State<Arc<App>>) -> impl IntoResponse {
    let events = futures::stream::unfold((app, None::<Changes>), async |(app, mut changes)| {
        sleep(CALM).await;
        match &mut changes {
            Some(changes) => changes.next().await,
            None => {
                // `changes` would create the store, and a page that only looks must not.
                while app.engine.run(None).is_err() {
                    sleep(CALM).await;
                }
                changes = Some(app.engine.changes().ok()?);
            }
        }
        let event = sse::Event::default().data("changed");
        Some((Ok::<_, Infallible>(event), (app, changes)))
    });
    Sse::new(events).keep_alive(sse::KeepAlive::default())
}
