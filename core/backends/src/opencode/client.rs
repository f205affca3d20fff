//! OpenCode's HTTP API.

use std::{path::Path, time::Duration};

use cohort_worker::{BackendError, clock::timeout};
use eventsource_stream::Eventsource;
use futures::{StreamExt, future::ready, stream::BoxStream};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

use crate::json::{items, text};

pub(super) const USER: &str = "opencode";

/// How long a call other than a prompt may take. OpenCode may first install a project's plugins.
pub(super) const TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    url: String,
    password: String,
    /// Sent with every call, to choose the instance.
    directory: String,
}

impl Client {
    pub(super) fn new(port: u16, password: String, directory: &Path) -> Result<Self, BackendError> {
        // A kept connection can close just as a call that must not be repeated is sent on it.
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0);
        Ok(Self {
            http: http.build().map_err(unreachable)?,
            url: format!("http://127.0.0.1:{port}"),
            password,
            directory: directory.to_string_lossy().into_owned(),
        })
    }

    pub(super) fn at(&self, directory: &Path) -> Self {
        Self {
            directory: directory.to_string_lossy().into_owned(),
            ..self.clone()
        }
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, BackendError> {
        in_time(json(self.request(Method::GET, path))).await
    }

    /// For an answer too large to build a tree of.
    pub(super) async fn bytes(&self, path: &str) -> Result<Vec<u8>, BackendError> {
        in_time(async {
            let response = send(self.request(Method::GET, path)).await?;
            Ok(response.bytes().await.map_err(unreachable)?.into())
        })
        .await
    }

    pub(super) async fn post(&self, path: &str, body: Value) -> Result<Value, BackendError> {
        let request = self.request(Method::POST, path).json(&body);
        in_time(json(request)).await
    }

    /// Answers with the turn's last message, however long the turn takes.
    pub(super) async fn prompt(&self, session: &str, body: Value) -> Result<Value, BackendError> {
        let path = format!("/session/{session}/message");
        json(self.request(Method::POST, &path).json(&body)).await
    }

    /// The events of all instances, from now until the server dies.
    pub(super) async fn events(&self) -> Result<BoxStream<'static, Value>, BackendError> {
        let subscribe = async {
            let response = send(self.request(Method::GET, "/global/event")).await?;
            let mut events = response
                .bytes_stream()
                .eventsource()
                .take_while(|event| ready(event.is_ok()))
                .filter_map(|event| ready(event.ok().and_then(|event| event.data.parse().ok())))
                .fuse()
                .boxed();
            events.next().await.map(|_| events).ok_or_else(silent)
        };
        in_time(subscribe).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .query(&[("directory", &self.directory)])
            .basic_auth(USER, Some(&self.password))
    }
}

async fn in_time<T>(
    call: impl Future<Output = Result<T, BackendError>>,
) -> Result<T, BackendError> {
    timeout(TIMEOUT, call).await.ok_or_else(silent)?
}

async fn json(request: RequestBuilder) -> Result<Value, BackendError> {
    send(request).await?.json().await.map_err(unreachable)
}

async fn send(request: RequestBuilder) -> Result<Response, BackendError> {
    let response = request.send().await.map_err(unreachable)?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    if status.is_success() {
        return Ok(response);
    }
    let error: Value = response.json().await.unwrap_or_default();
    let (name, data) = (text(&error["name"]), &error["data"]);
    Err(if name.starts_with("Config") {
        // Its message can quote the whole file, keys included, so only the places are passed on.
        let places = items(&data["issues"]).iter().map(|issue| {
            let keys: Vec<_> = items(&issue["path"]).iter().map(text).collect();
            format!(" at `{}`", keys.join("."))
        });
        let (file, places) = (text(&data["path"]), places.collect::<String>());
        BackendError::Unusable {
            cause: format!("OpenCode refuses {file}{places} ({name})"),
            fix: "Correct it; `opencode debug config` shows the details.".into(),
        }
    } else if status == StatusCode::NOT_FOUND && path.starts_with("/session/") {
        BackendError::UnknownSession
    } else {
        let message = text(&data["message"]);
        BackendError::Infrastructure(format!("OpenCode answered {path} with {status}. {message}"))
    })
}

fn unreachable(error: reqwest::Error) -> BackendError {
    let error = error.without_url();
    BackendError::Infrastructure(format!("the OpenCode server does not answer: {error}"))
}

pub(super) fn silent() -> BackendError {
    BackendError::Infrastructure("the OpenCode server stopped answering".into())
}
