//! Where tools usually keep their caches, and people their logins.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use super::{Confinement, Enforcement, enforcement};

/// A program, and the folders that it fills as it builds.
///
/// A path is relative to the home folder, unless it starts with one of [`BASES`]. Folders that
/// hold a tool's programs or settings are left out where it builds without them.
const CACHES: &[(&str, &[&str])] = &[
    ("sh", &["$XDG_CACHE_HOME"]),
    ("cargo", &["$CARGO_HOME/registry", "$CARGO_HOME/git"]),
    ("rustup", &["$RUSTUP_HOME"]),
    ("npm", &["$npm_config_cache", "$NPM_CONFIG_CACHE"]),
    ("pnpm", &["$PNPM_HOME/store", "$PNPM_HOME/.tools"]),
    ("yarn", &[".yarn/berry", "$YARN_CACHE_FOLDER"]),
    ("bun", &["$BUN_INSTALL/install/cache"]),
    ("uv", &["$UV_CACHE_DIR", "$UV_PYTHON_INSTALL_DIR"]),
    ("python3", &["$PIP_CACHE_DIR"]),
    ("pipenv", &["$XDG_DATA_HOME/virtualenvs"]),
    ("hatch", &["$XDG_DATA_HOME/hatch"]),
    ("go", &["$GOPATH/pkg", "$GOMODCACHE", "$GOCACHE"]),
    (
        "java",
        &[".m2/repository", ".m2/wrapper", "$GRADLE_USER_HOME"],
    ),
    ("sbt", &[".ivy2", ".sbt/boot"]),
    ("bundle", &[".bundle/cache", "$XDG_DATA_HOME/gem"]),
    ("dotnet", &[".nuget", ".dotnet", "$XDG_DATA_HOME/NuGet"]),
    ("dart", &["$PUB_CACHE"]),
    ("mix", &[".hex"]),
    ("ccache", &["$CCACHE_DIR"]),
    ("sccache", &["$SCCACHE_DIR"]),
    ("docker", &["$DOCKER_CONFIG/buildx"]),
];

/// Without these, two Cargos would unpack the same download at once.
const CARGO_LOCKS: [&str; 2] = [
    "$CARGO_HOME/.package-cache",
    "$CARGO_HOME/.package-cache-mutate",
];

/// Logins for package registries are not here, since builds need them.
const LOGINS: &[&str] = &[
    ".ssh",
    "$GNUPGHOME",
    ".password-store",
    "$XDG_DATA_HOME/keyrings",
    ".vault-token",
    // Clouds and clusters
    ".aws",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$AZURE_CONFIG_DIR",
    "$CLOUDSDK_CONFIG",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    ".oci",
    "$XDG_CONFIG_HOME/doctl",
    "$XDG_CONFIG_HOME/hcloud",
    "$XDG_CONFIG_HOME/rclone",
    ".terraform.d/credentials.tfrc.json",
    ".kube",
    "$KUBECONFIG",
    "$DOCKER_CONFIG/config.json",
    "$XDG_CONFIG_HOME/containers/auth.json",
    // Forges
    ".git-credentials",
    "$XDG_CONFIG_HOME/git/credentials",
    ".netrc",
    "$GH_CONFIG_DIR",
    "$XDG_CONFIG_HOME/glab-cli",
    "$XDG_CONFIG_HOME/hub",
    "$XDG_CONFIG_HOME/tea",
    ".pypirc",
    // Coding agents
    ".claude.json",
    "$CLAUDE_CONFIG_DIR/.credentials.json",
    "$CODEX_HOME/auth.json",
    ".gemini/oauth_creds.json",
    ".gemini/.env",
    "$XDG_DATA_HOME/opencode/auth.json",
    "$XDG_CONFIG_HOME/github-copilot",
];

/// With these, `ssh` can still log in through its agent.
const NO_LOGINS: [&str; 2] = [".ssh/config", ".ssh/known_hosts"];

/// What stands for a variable that is not set. A path with any other is left out then.
const BASES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("npm_config_cache", ".npm"),
    ("PNPM_HOME", "$XDG_DATA_HOME/pnpm"),
    ("BUN_INSTALL", ".bun"),
    ("UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("PUB_CACHE", ".pub-cache"),
    ("DOCKER_CONFIG", ".docker"),
    ("GNUPGHOME", ".gnupg"),
    ("AZURE_CONFIG_DIR", ".azure"),
    ("CLOUDSDK_CONFIG", ".config/gcloud"),
    ("GH_CONFIG_DIR", "$XDG_CONFIG_HOME/gh"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
];

const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

impl Confinement {
    /// Only the temporary folders and the usual package caches can be written, and the usual
    /// stores of logins are hidden. `env` says where they are.
    ///
    /// It creates the missing caches of the tools on `PATH`, as a confined tool could not.
    pub fn allow_list(env: &BTreeMap<String, String>) -> Self {
        let all =
            |paths: &[&str]| -> Vec<_> { paths.iter().flat_map(|it| expand(env, it)).collect() };
        let is_installed = |program| {
            let mut folders = env::split_paths(env.get("PATH").map_or("", String::as_str));
            folders.any(|folder| folder.join(program).exists())
        };
        let mut writable = all(&["$TMPDIR", "$XDG_RUNTIME_DIR"]);
        writable.extend(TEMPORARY.map(PathBuf::from));
        for (program, folders) in CACHES {
            for folder in all(folders) {
                if !folder.exists() && is_installed(program) && enforcement() != Enforcement::None {
                    fs::create_dir_all(&folder).ok();
                }
                writable.push(folder);
            }
        }
        for lock in all(&CARGO_LOCKS) {
            fs::File::create_new(&lock).ok();
            writable.push(lock);
        }
        // The home folder may lie under a temporary one. In some containers it is that folder.
        let mut read_only = all(&["$HOME"]);
        read_only.retain(|home| !TEMPORARY.iter().any(|it| home == Path::new(it)));
        read_only.push("/".into());
        read_only.extend(all(&NO_LOGINS));
        Self {
            read_only,
            hidden: all(LOGINS),
            writable,
        }
    }
}

/// The absolute paths that `path` stands for. A variable may hold a list, as `KUBECONFIG` does.
fn expand(env: &BTreeMap<String, String>, path: &str) -> Vec<PathBuf> {
    let (name, rest) = match path.strip_prefix('$') {
        Some(path) => path.split_once('/').unwrap_or((path, "")),
        None => ("HOME", path),
    };
    let default = BASES.iter().find(|(base, _)| *base == name);
    let bases = match env.get(name).filter(|value| !value.is_empty()) {
        Some(value) => env::split_paths(value).collect(),
        None => default.map_or(Vec::new(), |(_, path)| expand(env, path)),
    };
    let absolute = bases.iter().filter(|base| base.is_absolute());
    absolute
        .map(|base| base.join(rest).components().collect())
        .collect()
}
