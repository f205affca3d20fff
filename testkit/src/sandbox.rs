//! A scratch home and an environment in which the agents run offline.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ScriptedModel, TimeLimit, search_path, tool, tools::installed};

/// A scratch folder with a home in it, and the complete environment that points every agent at a
/// [`ScriptedModel`]. The folder is removed on drop. Until then a [`TimeLimit`] runs.
pub struct Sandbox {
    root: PathBuf,
    env: BTreeMap<String, String>,
    _cleanup: TempDir,
    _limit: TimeLimit,
}

impl Sandbox {
    /// The dummy key that the agents send.
    pub const API_KEY: &str = "sk-scripted-dummy-key";
    /// OpenCode's default model here. It costs $3 and $15 per million input and output tokens.
    /// `mock/cheap` costs a tenth of that, `mock/free` is priced at 0 and `mock/unpriced` has no
    /// price.
    pub const OPENCODE_MODEL: &str = "mock/m";

    /// Sets up all four agents to use `model`. OpenCode has it as `mock` in its user config.
    pub fn new(model: &ScriptedModel) -> Self {
        let mut sandbox = Self::without_provider();
        sandbox.set_up_opencode_provider(model);
        sandbox.set_up_claude(model);
        sandbox.set_up_codex(model);
        sandbox.set_up_gemini(model);
        sandbox
    }

    /// The same offline environment with no provider, model or key for any agent.
    pub fn without_provider() -> Self {
        let cleanup = TempDir::with_prefix("cohort-").expect("a scratch folder");
        let mut sandbox = Self {
            root: cleanup.path().canonicalize().expect("a scratch folder"),
            env: BTreeMap::new(),
            _cleanup: cleanup,
            _limit: TimeLimit::start(),
        };
        sandbox.set_up_system();
        sandbox.quiet_opencode();
        sandbox.quiet_acp_agents();
        sandbox
    }

    /// The scratch folder. It holds `home` and `tmp`; put projects beside them.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The value of `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Every variable that a process should have. Apply it to a cleared environment.
    pub fn env(&self) -> BTreeMap<String, String> {
        self.env.clone()
    }

    /// Adds or replaces a variable.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let value = value.as_ref().to_string_lossy().into_owned();
        self.env.insert(name.to_owned(), value);
    }

    /// Removes a variable.
    pub fn remove(&mut self, name: &str) {
        self.env.remove(name);
    }

    /// A command with only this environment and no input, to be run in [`root`](Self::root).
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.root);
        command.stdin(Stdio::null());
        command
    }

    /// Writes a file under [`home`](Self::home), with its folders, and gives its path.
    pub fn write_home(&self, path: &str, content: impl ToString) -> PathBuf {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().expect("a file's folder")).expect("a writable home");
        fs::write(&path, content.to_string()).expect("a writable home");
        path
    }

    /// Sets the top-level keys of `settings`, such as `mcp`, in OpenCode's user config.
    pub fn configure_opencode(&self, settings: Value) {
        let path = ".config/opencode/opencode.json";
        let stored = fs::read(self.home().join(path)).unwrap_or_else(|_| b"{}".into());
        let mut config: Value = serde_json::from_slice(&stored).expect("a JSON config");
        for (key, value) in settings.as_object().expect("an object of settings") {
            config[key] = value.clone();
        }
        self.write_home(path, config);
    }

    fn set_up_system(&mut self) {
        let temporary = self.root.join("tmp");
        fs::create_dir(&temporary).expect("a writable scratch folder");
        self.set("TMPDIR", temporary);
        self.set("HOME", self.home());
        self.set("PATH", search_path());
        self.set("SHELL", "/bin/bash");
        self.set("LANG", "C.UTF-8");
        self.set("npm_config_offline", "true");
        self.set("npm_config_update_notifier", "false");
        self.set("CARGO_NET_OFFLINE", "true");
        self.set("GIT_CONFIG_NOSYSTEM", "1");
        self.write_home(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        // Cargo is usually rustup's proxy, which looks for toolchains in the real home.
        let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from);
        if let Some(rustup) = rustup.or_else(|| Some(env::home_dir()?.join(".rustup"))) {
            self.set("RUSTUP_HOME", rustup);
        }
        if let Some(toolchain) = env::var_os("RUSTUP_TOOLCHAIN") {
            self.set("RUSTUP_TOOLCHAIN", toolchain);
        }
    }

    fn quiet_opencode(&mut self) {
        // OpenCode would download ripgrep.
        if installed("opencode").is_some() && which::which("rg").is_err() {
            tool("rg");
        }
        for feature in [
            "MODELS_FETCH",
            "AUTOUPDATE",
            "LSP_DOWNLOAD",
            "DEFAULT_PLUGINS",
        ] {
            self.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
        }
        self.set("OPENCODE_PURE", "1");
        let catalog = self.write_home(".config/opencode/catalog.json", "{}");
        self.set("OPENCODE_MODELS_PATH", catalog);
        // With these two in place OpenCode takes its plugin package for installed.
        self.write_home(".config/opencode/node_modules/.keep", "");
        let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
        self.write_home(".config/opencode/package-lock.json", lock);
        self.configure_opencode(
            json!({"share": "disabled", "autoupdate": false, "lsp": false, "formatter": false}),
        );
    }

    fn quiet_acp_agents(&mut self) {
        self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        self.write_home(".codex/config.toml", QUIET_CODEX);
        self.write_home(".gemini/settings.json", quiet_gemini());
    }

    fn set_up_opencode_provider(&self, model: &ScriptedModel) {
        let limit = json!({"context": 200_000, "output": 8_000});
        let priced = |input: f64, output: f64| {
            json!({
                "limit": limit,
                "cost": {"input": input, "output": output},
            })
        };
        self.configure_opencode(json!({
            "model": Self::OPENCODE_MODEL,
            "provider": {"mock": {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": model.openai_url(), "apiKey": Self::API_KEY},
                "models": {
                    "m": priced(3.0, 15.0),
                    "cheap": priced(0.3, 1.5),
                    "free": priced(0.0, 0.0),
                    "unpriced": {"limit": limit},
                },
            }},
        }));
    }

    fn set_up_claude(&mut self, model: &ScriptedModel) {
        self.set("ANTHROPIC_BASE_URL", model.url());
        self.set("ANTHROPIC_API_KEY", Self::API_KEY);
    }

    fn set_up_codex(&mut self, model: &ScriptedModel) {
        self.set("SCRIPTED_MODEL_KEY", Self::API_KEY);
        let config = format!(
            r#"model = "gpt-5.5"
model_provider = "mock"
{QUIET_CODEX}
[model_providers.mock]
name = "mock"
base_url = "{}"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
"#,
            model.openai_url()
        );
        self.write_home(".codex/config.toml", config);
    }

    fn set_up_gemini(&mut self, model: &ScriptedModel) {
        self.set("GOOGLE_GEMINI_BASE_URL", model.url());
        self.set("GEMINI_API_KEY", Self::API_KEY);
        let mut settings = quiet_gemini();
        settings["model"] = json!({"name": "gemini-2.5-pro"});
        self.write_home(".gemini/settings.json", settings);
    }
}

const QUIET_CODEX: &str = r#"check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, remote_plugin = false, apps = false }
otel.metrics_exporter = "none"
"#;

fn quiet_gemini() -> Value {
    json!({
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    })
}
