//! The loopback server that plays the model.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE},
    response::{AppendHeaders, IntoResponse},
    routing::post,
};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::{Request, Response, dialect, response::Ending};

/// A model whose answers come from a closure. It has threads of its own, so sync and async tests
/// can both use it, and it stops when dropped.
pub struct ScriptedModel {
    port: u16,
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    open: AtomicUsize,
}

impl ScriptedModel {
    /// Serves `script`, which may block without holding up other calls.
    pub fn start(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            open: AtomicUsize::new(0),
        });
        let app = Router::new()
            .fallback(post(answer))
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        listener.set_nonblocking(true).expect("a usable socket");
        let port = listener.local_addr().expect("a bound socket").port();
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build();
        let runtime = runtime.expect("a runtime");
        runtime
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await });
        Self {
            port,
            shared,
            runtime: Some(runtime),
        }
    }

    /// Gives these answers in order in every turn, as [`Request::play`] does.
    pub fn steps(steps: impl IntoIterator<Item = Response>) -> Self {
        let steps = Vec::from_iter(steps);
        Self::start(move |request| request.play(steps.iter().cloned()))
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The base URL of an OpenAI-compatible provider: [`url`](Self::url) and `/v1`.
    pub fn openai_url(&self) -> String {
        format!("{}/v1", self.url())
    }

    /// Every call that reached the script, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// How many calls are neither answered nor dropped by the agent.
    pub fn open_requests(&self) -> usize {
        self.shared.open.load(Ordering::SeqCst)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Request {
    /// The one of `steps` that is due in this turn. Past their end the model says "Done.".
    pub fn play(&self, steps: impl IntoIterator<Item = Response>) -> Response {
        let due = steps.into_iter().nth(self.step);
        due.unwrap_or_else(|| Response::say("Done."))
    }
}

struct OpenCall(Arc<Shared>);

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> axum::response::Response {
    let Some(dialect) = dialect::at(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let mut request = dialect.read(uri.path(), &body);
    request.path = uri.path().to_owned();
    request.body = body;
    let header = |names: &[&str]| {
        let value = names.iter().find_map(|name| headers.get(*name))?;
        Some(value.to_str().ok()?.trim_start_matches("Bearer ").into())
    };
    request.session = header(&["x-session-id", "x-claude-code-session-id", "session-id"]);
    request.api_key = header(&["authorization", "x-api-key", "x-goog-api-key"]);

    let (response, _open) = match dialect.side_answer(&request) {
        Some(text) => (Response::say(text).usage(0, 0), None),
        None => {
            shared.open.fetch_add(1, Ordering::SeqCst);
            let open = OpenCall(shared.clone());
            (run_script(shared, request.clone()).await, Some(open))
        }
    };
    if !response.delay.is_zero() {
        tokio::time::sleep(response.delay).await;
    }
    let extra = AppendHeaders(response.headers.clone());
    match response.ending {
        Ending::Hang => std::future::pending().await,
        Ending::Status(code) => {
            let status = StatusCode::from_u16(code).expect("an HTTP status");
            let mut error = json!({
                "type": "error",
                "error": {"type": response.error_type, "message": response.text},
            });
            // Gemini reads the status from the body, where Codex cannot parse a number.
            if request.path.contains("/models/") {
                error["error"]["code"] = code.into();
            }
            (status, extra, Json(error)).into_response()
        }
        Ending::Finished | Ending::Unfinished => {
            let (content_type, body) = dialect.write(&request, &response);
            (extra, [(CONTENT_TYPE, content_type)], body).into_response()
        }
    }
}

async fn run_script(shared: Arc<Shared>, request: Request) -> Response {
    shared.requests.lock().unwrap().push(request.clone());
    tokio::task::spawn_blocking(move || (shared.script)(&request))
        .await
        .unwrap_or_else(|panic| Response::http_error(400, format!("the script failed: {panic}")))
}
