//! Reads from an agent's own session file what ACP leaves out until a turn ends.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

use cohort_worker::Host;
use regex::bytes::Regex;

use super::{codex, gemini, preset::Flavor};

const TAIL_BYTES: u64 = 256 << 10;

pub(super) struct SessionLog {
    glob: String,
    path: Option<PathBuf>,
    cached: Regex,
}

impl SessionLog {
    pub(super) fn of(flavor: Flavor, host: &Host, session: &str) -> Option<Self> {
        let (home, file, cached) = match flavor {
            Flavor::Codex => (
                codex::home(host)?,
                format!("sessions/*/*/*/rollout-*-{session}.jsonl"),
                r#""last_token_usage":\{[^}]*"cached_input_tokens":(\d+)"#,
            ),
            Flavor::Gemini => (
                gemini::home(host)?,
                format!("tmp/*/chats/session-*-{}.jsonl", session.get(..8)?),
                r#""tokens":\{[^}]*"cached":(\d+)"#,
            ),
            Flavor::Claude | Flavor::Other => return None,
        };
        Some(Self {
            glob: format!("{}/{file}", glob::Pattern::escape(home.to_str()?)),
            path: None,
            cached: Regex::new(cached).ok()?,
        })
    }

    /// How many input tokens the provider read from its cache in the latest model call.
    pub(super) fn latest_cache_read(&mut self) -> Option<u64> {
        if self.path.is_none() {
            self.path = glob::glob(&self.glob).ok()?.flatten().last();
        }
        let (mut file, mut tail) = (File::open(self.path.as_ref()?).ok()?, Vec::new());
        let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
        file.seek(SeekFrom::Start(start)).ok()?;
        file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
        let latest = self.cached.captures_iter(&tail).last()?;
        str::from_utf8(&latest[1]).ok()?.parse().ok()
    }
}
