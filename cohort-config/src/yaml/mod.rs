//! Reads YAML and JSON as people write them, into any type that implements `Deserialize`.
//!
//! - A byte-order mark, CRLF, anchors and merge keys are understood.
//! - A key with no value counts as absent, and so does an empty list item.
//! - Where text is wanted, a number or boolean is the text as typed: `id: 1.10` is `"1.10"`.
//! - Where a list is wanted, a lone scalar is a list of one.
//! - Top-level `x-*` keys (a place for anchors) and `$schema` are passed over.
//! - Errors name the origin, line and key, and suggest the nearest known key.
//!
//! `${VAR}` is plain text here. The forgiving rules do not reach inside `#[serde(flatten)]` or
//! `#[serde(untagged)]` parts, which serde reads before it knows their types.

mod extent;
mod node;
mod position;
mod syntax;
mod typed;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::ConfigError;
pub(crate) use node::Node;
pub(crate) use position::line_of;
pub(crate) use syntax::tree;
pub(crate) use typed::typed;

const MAX_MIB: usize = 32;

/// Reads `text`, of at most 32 MiB and 2,000,000 keys and values. Errors call it `origin`.
pub fn parse<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T, ConfigError> {
    typed(&tree(text, origin, MAX_MIB)?, None).map_err(|fault| fault.located(origin, Some(text)))
}

/// Reads a UTF-8 file, within the limits of [`parse`].
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, ConfigError> {
    parse(&read_text(path, MAX_MIB)?, &path.display().to_string())
}

/// Applies the same rules to a value that is already parsed, such as a tool's arguments.
pub fn from_json<T: DeserializeOwned>(
    value: serde_json::Value,
    origin: &str,
) -> Result<T, ConfigError> {
    typed(&Node::from(value).without_extensions(), None)
        .map_err(|fault| fault.located(origin, None))
}

/// A file's text, if that is UTF-8 and at most `max_mib` long.
pub fn read_text(path: &Path, max_mib: usize) -> Result<String, ConfigError> {
    let origin = || path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take((max_mib << 20) as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|cause| ConfigError::Read {
            origin: origin(),
            cause,
        })?;
    check_size(bytes.len(), &origin(), max_mib)?;
    String::from_utf8(bytes)
        .map_err(|_| ConfigError::whole(origin(), "is not UTF-8 text; save it as UTF-8"))
}

fn check_size(bytes: usize, origin: &str, max_mib: usize) -> Result<(), ConfigError> {
    if bytes > max_mib << 20 {
        return Err(ConfigError::whole(
            origin,
            format!("is over the limit of {max_mib} MiB"),
        ));
    }
    Ok(())
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
