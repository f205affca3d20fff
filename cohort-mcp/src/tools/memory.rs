//! Project memory.

use std::num::NonZeroUsize;

use cohort_engine::Engine;
use cohort_memory::Bundle;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Call, Effect, Tool};
use crate::{
    arguments::{Name, needed},
    bounds::{REPLY_BYTES, first_page, next_offset, size},
    error::{Result, ToolError},
};

/// Project memory, which outlives runs and goes into workers' prompts. `write` replaces mission,
/// architecture, standards, progress, future-work, contracts (JSON), task-graph (JSON) or a
/// declared section. `append` adds to decision-log or known-bugs. `bundle` joins sections under a
/// token cap.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Memory {
    action: Action,
    section: Option<Name>,
    /// For write.
    content: Option<String>,
    /// For append.
    entry: Option<Map<String, Value>>,
    /// For bundle.
    sections: Option<Vec<String>>,
    /// For bundle. Default: maxContextTokensPerHandoff.
    max_tokens: Option<NonZeroUsize>,
    /// For read: the `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read,
    Write,
    Append,
    Bundle,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Recalled {
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<String>,
    #[serde(flatten)]
    read: Option<Content>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ok: bool,
    #[serde(flatten)]
    bundle: Option<Bundle>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Content {
    content: Option<String>,
    exists: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl Tool for Memory {
    const NAME: &'static str = "memory";
    const EFFECT: Effect = Effect::Replaces;
    type Reply = Recalled;

    async fn run(self, call: &Call) -> Result<Recalled> {
        let engine = call.engine().clone();
        // A store may block.
        tokio::task::spawn_blocking(move || self.apply(&engine)).await?
    }
}

impl Memory {
    fn apply(self, engine: &Engine) -> Result<Recalled> {
        let (section, memory) = (self.section.as_deref(), engine.memory());
        let section_to = |action| needed(section, action, "section");
        let mut reply = Recalled::default();
        match self.action {
            Action::Read => reply.read = Some(read(engine, section_to("read")?, self.offset)?),
            Action::Write => {
                let content = engine.hide_keys(&needed(self.content, "write", "content")?);
                memory.write(section_to("write")?, &content)?;
                reply.ok = true;
            }
            Action::Append => {
                let entry = engine.hide_keys_in_json(needed(self.entry, "append", "entry")?);
                memory.append(section_to("append")?, entry)?;
                reply.ok = true;
            }
            Action::Bundle => {
                let sections = self.sections.filter(|names| !names.is_empty());
                let sections = needed(sections, "bundle", "sections")?;
                reply.bundle = Some(bundle(engine, &sections, self.max_tokens)?);
                return Ok(reply);
            }
        }
        reply.section = section.map(str::to_owned);
        Ok(reply)
    }
}

fn read(engine: &Engine, section: &str, offset: u32) -> Result<Content> {
    let Some(whole) = engine.memory().read(section)? else {
        return Ok(Content::default());
    };
    let rest = whole.get(offset as usize..).ok_or_else(|| {
        ToolError::new(format!(
            "offset {offset} is not a place in {section} as it is now. Read it again from the start"
        ))
    })?;
    let page = first_page(rest);
    Ok(Content {
        content: Some(page.to_owned()),
        exists: true,
        next_offset: next_offset(offset, page.len(), whole.len()),
    })
}

/// The cap is lowered until the bundle fits a reply, so that it is cut between entries.
fn bundle(engine: &Engine, sections: &[String], asked: Option<NonZeroUsize>) -> Result<Bundle> {
    let configured = engine.config().memory.max_context_tokens_per_handoff;
    let mut tokens = asked
        .map_or(configured, NonZeroUsize::get)
        .min(REPLY_BYTES / 4);
    loop {
        let bundle = engine.memory().bundle(sections, tokens)?;
        if tokens == 0 || size(&bundle) <= REPLY_BYTES {
            return Ok(bundle);
        }
        tokens = tokens * 7 / 8;
    }
}
