//! Keeps keys out of what the backend reports, since providers quote them in errors.

use cohort_worker::{BackendError, Event, Host};

use super::OpenCodeOptions;

/// A shorter key is a stand-in such as `none`, and masking it would garble ordinary text.
const SHORTEST_KEY: usize = 8;

pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(host: &Host, options: &OpenCodeOptions) -> Self {
        let keys = options.providers.iter().filter_map(|it| it.key(host));
        Self(keys.filter(|key| key.len() >= SHORTEST_KEY).collect())
    }

    pub(super) fn mask(&self, text: String) -> String {
        self.0
            .iter()
            .fold(text, |text, key| text.replace(key, "***"))
    }

    pub(super) fn mask_event(&self, event: Event) -> Event {
        match event {
            Event::Message(text) => Event::Message(self.mask(text)),
            Event::Tool(text) => Event::Tool(self.mask(text)),
            Event::Error(text) => Event::Error(self.mask(text)),
            Event::Note(text) => Event::Note(self.mask(text)),
            _ => event,
        }
    }

    pub(super) fn mask_error(&self, mut error: BackendError) -> BackendError {
        if let BackendError::Unusable { cause: text, .. }
        | BackendError::Infrastructure(text)
        | BackendError::Outage(text)
        | BackendError::Limited { cause: text, .. }
        | BackendError::Quota(text)
        | BackendError::Agent(text) = &mut error
        {
            *text = self.mask(std::mem::take(text));
        }
        error
    }
}
