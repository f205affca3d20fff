//! Trims OpenCode's catalog of models to the providers that can be used.
//!
//! OpenCode copies the whole catalog for every directory, which takes most of its memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use cohort_worker::Host;
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::user_files;
use crate::{
    atomic,
    json::{members, text},
    process::variable,
};

/// OpenCode's own provider, whose free models need no login.
pub(super) const BUILT_IN: &str = "opencode";

/// Providers that OpenCode also connects to when one of these variables is set.
const AMBIENT: [(&str, &[&str]); 2] = [
    (
        "amazon-bedrock",
        &[
            "AWS_PROFILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ],
    ),
    (
        "google-vertex",
        &["GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GCLOUD_PROJECT"],
    ),
];

/// An upgrade of OpenCode can bring new providers, so its index is made anew after this long.
const INDEX_LIFE: Duration = Duration::from_secs(24 * 3600);

type Entries = BTreeMap<String, Box<RawValue>>;

#[derive(Default)]
pub(super) struct Catalog {
    /// The trimmed catalog, or `None` if OpenCode is to use its own.
    pub(super) file: Option<PathBuf>,
    /// The providers that were left out.
    pub(super) dropped: BTreeSet<String>,
    /// The models whose price is stated as zero. OpenCode's API shows a missing price the same way.
    pub(super) free: BTreeSet<String>,
}

impl Catalog {
    /// Writes the trimmed catalog into `folder`. It is `None` until there is a catalog to trim.
    pub(super) fn trim(host: &Host, ours: &[&str], folder: &Path) -> io::Result<Option<Self>> {
        if variable(host, "OPENCODE_MODELS_URL").is_some() {
            return Ok(Some(Self::default()));
        }
        let whole = user_files::catalog_file(host).and_then(|file| read(&file));
        let is_whole = whole.is_some();
        let Some(entries) = whole.or_else(|| read_index(host)) else {
            return Ok(None);
        };
        let wanted = fs::read_to_string(wanted_file(host)).unwrap_or_default();
        let logins = user_files::logins(host);
        let in_use = |id: &str, entry: &RawValue| {
            ours.contains(&id)
                || wanted.lines().any(|line| line == id)
                || logins.get(id).is_some()
                || has_credentials(host, id, entry)
        };
        let complete = is_whole || !entries.iter().any(|(id, entry)| in_use(id, entry));
        let (kept, dropped): (Entries, Entries) = entries
            .into_iter()
            .partition(|(id, entry)| id == BUILT_IN || in_use(id, entry));
        let mut catalog = Self {
            free: kept
                .iter()
                .flat_map(|(id, it)| free_models(id, it))
                .collect(),
            ..Self::default()
        };
        if complete {
            let file = folder.join("catalog.json");
            fs::write(&file, serde_json::to_vec(&kept)?)?;
            catalog.file = Some(file);
            catalog.dropped = dropped.into_keys().collect();
        }
        Ok(Some(catalog))
    }
}

/// Has later servers keep a provider that some config or prompt names.
pub(super) fn want(host: &Host, provider: &str) -> io::Result<()> {
    let mut options = fs::File::options();
    let mut file = options.create(true).append(true).open(wanted_file(host))?;
    file.write_all(format!("{provider}\n").as_bytes())
}

/// One provider in the answer to `GET /provider`, less what the index has no use for.
#[derive(Deserialize)]
struct Listed<'a> {
    id: String,
    name: String,
    env: Vec<String>,
    source: String,
    #[serde(borrow)]
    models: &'a RawValue,
}

/// Saves what a server tells of its built-in catalog, which is in no file.
///
/// That is enough to see whether any provider in it can be used, but it lacks some details of the
/// models. So it stands in for the catalog only while none but OpenCode's own free ones can be.
pub(super) fn save_index(host: &Host, listing: &[u8]) -> io::Result<()> {
    #[derive(Deserialize)]
    struct Listing<'a> {
        #[serde(borrow)]
        all: Vec<Listed<'a>>,
    }
    let mut index = Map::new();
    for provider in serde_json::from_slice::<Listing>(listing)?.all {
        // A provider from a config file with no variables is the user's own, not the catalog's.
        if provider.source == "config" && provider.env.is_empty() {
            continue;
        }
        let models: Value = match provider.id.as_str() {
            BUILT_IN => serde_json::from_str(provider.models.get())?,
            _ => Value::Null,
        };
        let models: Map<_, _> = members(&models).map(catalog_model).collect();
        let entry = json!({
            "id": provider.id,
            "name": provider.name,
            "env": provider.env,
            "models": models,
        });
        index.insert(provider.id, entry);
    }
    atomic::write(&index_file(host), &Value::from(index).to_string(), 0o600)
}

fn catalog_model((id, model): (&String, &Value)) -> (String, Value) {
    let can = &model["capabilities"];
    let kinds = |side: &str| -> Vec<_> {
        let allowed = members(&can[side]).filter(|(_, allowed)| **allowed == true);
        allowed.map(|(kind, _)| kind).collect()
    };
    let entry = json!({
        "id": id, "name": model["name"], "family": text(&model["family"]),
        "release_date": model["release_date"], "status": model["status"], "limit": model["limit"],
        "attachment": can["attachment"], "reasoning": can["reasoning"],
        "temperature": can["temperature"], "tool_call": can["toolcall"],
        "interleaved": can["interleaved"],
        "modalities": {"input": kinds("input"), "output": kinds("output")},
        "cost": {"input": model["cost"]["input"], "output": model["cost"]["output"]},
        "provider": {"npm": model["api"]["npm"], "api": model["api"]["url"]},
    });
    (id.clone(), entry)
}

fn has_credentials(host: &Host, id: &str, entry: &RawValue) -> bool {
    #[derive(Default, Deserialize)]
    struct Entry {
        env: Vec<String>,
    }
    let Entry { env } = serde_json::from_str(entry.get()).unwrap_or_default();
    let ambient = AMBIENT.iter().filter(|(family, _)| id.starts_with(family));
    let ambient = ambient.flat_map(|(_, names)| names.iter().copied());
    let mut names = env
        .iter()
        .map(String::as_str)
        .chain(ambient.collect::<Vec<_>>());
    names.any(|name| variable(host, name).is_some())
}

fn free_models(id: &str, entry: &RawValue) -> Vec<String> {
    let entry: Value = entry.get().parse().unwrap_or_default();
    let free = members(&entry["models"]).filter(|(_, model)| is_free(model));
    free.map(|(name, _)| format!("{id}/{name}")).collect()
}

/// Whether a model in a catalog or a config file states a price of zero.
pub(super) fn is_free(model: &Value) -> bool {
    model["cost"]["input"] == 0.0 && model["cost"]["output"] == 0.0
}

fn read(file: &Path) -> Option<Entries> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn read_index(host: &Host) -> Option<Entries> {
    let file = index_file(host);
    let age = file.metadata().ok()?.modified().ok()?.elapsed();
    (age.unwrap_or_default() < INDEX_LIFE).then(|| read(&file))?
}

fn index_file(host: &Host) -> PathBuf {
    host.scratch.join("opencode-index.json")
}

fn wanted_file(host: &Host) -> PathBuf {
    host.scratch.join("opencode-providers.txt")
}
