//! Hands the events of a server's one stream to the instances that they concern.
//!
//! An instance's own stream would not do: it can miss the instance's disposal.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{json::text, lock};

/// An instance's events. They end when the server's stream does.
pub(super) type Events = UnboundedReceiver<Value>;

/// Listeners by directory, or `None` once the stream has ended.
type Listeners = Option<HashMap<String, UnboundedSender<Value>>>;

pub(super) struct Router(Arc<Mutex<Listeners>>);

impl Router {
    pub(super) fn new(mut stream: impl Stream<Item = Value> + Send + Unpin + 'static) -> Self {
        let shared = Arc::new(Mutex::new(Some(HashMap::new())));
        let router = Self(shared.clone());
        tokio::spawn(async move {
            while let Some(mut event) = stream.next().await {
                let payload = event.get_mut("payload").map(Value::take);
                let listeners = lock(&shared);
                let listener = listeners
                    .as_ref()
                    .and_then(|it| it.get(text(&event["directory"])));
                if let Some((listener, payload)) = listener.zip(payload) {
                    let _ = listener.send(payload);
                }
            }
            *lock(&shared) = None;
        });
        router
    }

    pub(super) fn listen(&self, directory: &Path) -> Events {
        let (sender, events) = unbounded_channel();
        if let Some(listeners) = &mut *lock(&self.0) {
            listeners.retain(|_, listener| !listener.is_closed());
            listeners.insert(directory.to_string_lossy().into_owned(), sender);
        }
        events
    }

    pub(super) fn has_ended(&self) -> bool {
        lock(&self.0).is_none()
    }
}
