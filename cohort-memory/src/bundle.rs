//! Packs sections into a capped text. Every size here is in UTF-16 units.

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::{entry, without_bom};
use crate::{Kind, Lines, MemoryError, MemoryStore, Section};

const UNITS_PER_TOKEN: usize = 4;
const MAX_BYTES_PER_UNIT: usize = 3;
const SEPARATOR: &str = "\n\n";
const MARKER: &str = "\n…[truncated]";
/// Entries too long for a bundle that are passed over before the rest of the log is given up.
const MAX_OVERSIZED: usize = 16;

/// Gives the line that stands for an entry of a section, or `None` to leave the entry out.
pub(crate) type Wording<'a> = dyn FnMut(&Section, &Value) -> Option<String> + 'a;

/// Sections as one text for a prompt. A section that was never written is in neither list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    /// A `## name` block for each included section.
    pub text: String,
    /// The text's length in tokens, at four UTF-16 units each.
    pub tokens_estimate: usize,
    /// Whether anything was cut or omitted.
    pub truncated: bool,
    /// Sections that are in the text, whole or in part.
    pub included: Vec<String>,
    /// Sections with no room even for their heading.
    pub omitted: Vec<String>,
}

impl Bundle {
    pub(crate) fn gather(
        store: &dyn MemoryStore,
        sections: &[&Section],
        max_tokens: usize,
        mut wording: Option<&mut Wording>,
    ) -> Result<Self, MemoryError> {
        let cap = max_tokens.saturating_mul(UNITS_PER_TOKEN);
        let mut bundle = Self::default();

        // Every block is charged for a separator, which the last does not need.
        let mut spare = cap.saturating_add(SEPARATOR.len());
        let mut blocks = Vec::new();
        for section in sections {
            let Some(block) = Block::load(store, section, cap, wording.as_deref_mut())
                .map_err(|cause| section.store_error(cause))?
            else {
                continue;
            };
            if let Some(left) = spare.checked_sub(block.least() + SEPARATOR.len()) {
                spare = left;
                blocks.push(block);
                bundle.included.push(section.name().to_owned());
            } else {
                bundle.omitted.push(section.name().to_owned());
            }
        }

        // Smaller sections go first, so that the room they leave unused passes to larger ones.
        let mut order: Vec<usize> = (0..blocks.len()).collect();
        order.sort_by_key(|index| blocks[*index].whole - blocks[*index].least());
        let mut texts = vec![String::new(); blocks.len()];
        for (served, index) in order.into_iter().enumerate() {
            let block = &blocks[index];
            let room = block.least() + spare / (blocks.len() - served);
            bundle.truncated |= room < block.whole;
            texts[index] = block.render(room);
            spare -= units(&texts[index]).saturating_sub(block.least());
        }

        bundle.truncated |= !bundle.omitted.is_empty();
        bundle.text = texts.join(SEPARATOR);
        bundle.tokens_estimate = units(&bundle.text).div_ceil(UNITS_PER_TOKEN);
        Ok(bundle)
    }
}

struct Block {
    heading: String,
    body: Body,
    /// The size with nothing cut, or `usize::MAX` if that is too large to have been read.
    whole: usize,
}

enum Body {
    Text(String),
    NewestFirst(Vec<String>),
}

impl Block {
    /// Keeps little more of the section than `cap` could hold.
    fn load(
        store: &dyn MemoryStore,
        section: &Section,
        cap: usize,
        wording: Option<&mut Wording>,
    ) -> io::Result<Option<Self>> {
        let is_worded = wording.is_some();
        let whole_text = |text: String| {
            let size = 1 + units(&text);
            (Body::Text(text), size)
        };
        let loaded = match (section.kind(), wording) {
            (Kind::Log, mut wording) => {
                let shown = |entry: &str| match &mut wording {
                    Some(word) => word(section, &serde_json::from_str(entry).ok()?),
                    None => Some(entry.to_owned()),
                };
                let lines = store.newest_first(section)?;
                lines.map(|it| newest_entries(it, cap, shown)).transpose()?
            }
            (Kind::Json, Some(word)) => {
                let text = store.read(section)?;
                text.map(|it| whole_text(worded(without_bom(&it), |entry| word(section, entry))))
            }
            _ => {
                let bytes = cap.saturating_add(2).saturating_mul(MAX_BYTES_PER_UNIT);
                let text = store.read_start(section, bytes)?;
                text.map(|it| whole_text(without_bom(&it).to_owned()))
            }
        };
        let heading = format!("## {}", section.name());
        let loaded = loaded.filter(|(_, size)| !is_worded || *size > 1);
        Ok(loaded.map(|(body, size)| Self {
            whole: size.saturating_add(heading.len()),
            heading,
            body,
        }))
    }

    fn least(&self) -> usize {
        self.whole.min(self.heading.len() + units(MARKER) + 1)
    }

    /// `room` is no less than [`Self::least`].
    fn render(&self, room: usize) -> String {
        let heading = &self.heading;
        let (marker, room) = if self.whole <= room {
            ("", usize::MAX)
        } else {
            (MARKER, room - heading.len() - units(MARKER))
        };
        match &self.body {
            Body::Text(text) => format!("{heading}\n{}{marker}", start_of(text, room - 1)),
            Body::NewestFirst(entries) => {
                // An entry that could never fit must not hide all those before it.
                let sized = entries
                    .iter()
                    .map(|entry| (entry, 1 + units(entry)))
                    .filter(|(_, size)| *size <= room);
                let kept: Vec<&String> = sized
                    .scan(room, |left, (entry, size)| {
                        *left = left.checked_sub(size)?;
                        Some(entry)
                    })
                    .collect();
                kept.iter()
                    .rev()
                    .fold(format!("{heading}{marker}"), |text, entry| {
                        text + "\n" + entry
                    })
            }
        }
    }
}

/// A line for each item of the JSON array in `text`, or for its one value. Other text stays as it is.
fn worded(text: &str, mut word: impl FnMut(&Value) -> Option<String>) -> String {
    match serde_json::from_str(text) {
        Ok(Value::Array(items)) => Vec::from_iter(items.iter().filter_map(word)).join("\n"),
        Ok(value) => word(&value).unwrap_or_default(),
        Err(_) => text.to_owned(),
    }
}

/// The entries that might fit in `cap`, and the size of the whole log if that is all of it.
fn newest_entries(
    lines: Lines<'_>,
    cap: usize,
    mut shown: impl FnMut(&str) -> Option<String>,
) -> io::Result<(Body, usize)> {
    let (mut entries, mut size, mut oversized) = (Vec::new(), 0, 0);
    for line in lines {
        let line = line?;
        let Some(entry) = entry(&line).and_then(&mut shown) else {
            continue;
        };
        let length = 1 + units(&entry);
        if length > cap {
            oversized += 1;
        } else {
            size += length;
            entries.push(entry);
        }
        if size > cap || oversized > MAX_OVERSIZED {
            break;
        }
    }
    Ok((
        Body::NewestFirst(entries),
        if size > cap || oversized > 0 {
            usize::MAX
        } else {
            size
        },
    ))
}

fn start_of(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.find(|c: char| {
        used += c.len_utf16();
        used > room
    });
    &text[..end.unwrap_or(text.len())]
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}
