//! The git configuration that agents see.

use std::path::Path;

use crate::config::Config;
use crate::{CommitId, no_push, parse};

/// The project's settings that decide what a file's content is, and who commits.
const SHARED: &[&str] = &[
    "author.",
    "committer.",
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "filter.",
    "user.email",
    "user.name",
];

const FIXED: &str = "[core]\n\tbare = false\n\tfsmonitor = false\n\tlogAllRefUpdates = true\n\tsparseCheckout = false\n\
    \tsplitIndex = false\n\
    [commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

pub(super) fn config_file(config: &Config, root: &Path, commit: &CommitId) -> String {
    let mut file = String::from(match commit.as_str().len() {
        64 => "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n",
        _ => "[core]\n\trepositoryFormatVersion = 0\n",
    });
    file += FIXED;
    let shared = config
        .iter()
        .filter(|(key, _)| SHARED.iter().any(|shared| key.starts_with(shared)));
    let settings = shared.chain(no_push::KEYS.map(|key| (key, no_push::REASON)));
    let remotes = (config.listed.iter())
        .filter_map(|(key, value)| Some((key.as_str(), about_remotes(key, value, root)?)));
    for (key, value) in remotes.chain(settings.map(|(key, value)| (key, value.into()))) {
        let Some((section, name)) = key.rsplit_once('.') else {
            continue;
        };
        let header = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", parse::quoted(subsection)),
            None => section.into(),
        };
        file += &format!("[{header}]\n\t{name} = {}\n", parse::quoted(&value));
    }
    file
}

/// The value to show, if the setting says where a remote is or what a branch tracks.
fn about_remotes(key: &str, value: &str, root: &Path) -> Option<String> {
    let (section, rest) = key.split_once('.')?;
    match (section, rest.rsplit_once('.')?) {
        // A URL can stand for a remote's name.
        (_, (name, _)) if name.contains(':') => None,
        ("remote", (_, "url")) if !value.contains(':') => Some(parse::lossy(&root.join(value))),
        ("remote", (_, "url")) | ("branch", (_, "remote")) => without_credentials(value),
        ("remote", (_, "fetch" | "promisor" | "partialclonefilter")) | ("branch", (_, "merge")) => {
            Some(value.into())
        }
        _ => None,
    }
}

/// `None` if they cannot be told from the rest: in a helper's address, or a password with a slash.
fn without_credentials(url: &str) -> Option<String> {
    if url.split('/').next()?.contains("::") {
        return None;
    }
    let Some((scheme, rest)) = url.split_once("://") else {
        return Some(url.into());
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if authority.contains(':') && path.contains('@') {
        return None;
    }
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let place = [host, path].concat();
    let place = place.split(['?', '#']).next()?;
    Some(match login.split(':').next()? {
        user if scheme == "ssh" && !user.is_empty() => format!("ssh://{user}@{place}"),
        _ => format!("{scheme}://{place}"),
    })
}
