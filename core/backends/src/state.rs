//! Where agents keep their logins, settings and history.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cohort_worker::Launcher;

/// Programs that run an agent, and whose own settings are not the agent's.
const RUNNERS: [&str; 7] = ["bash", "zsh", "fish", "git", "cargo", "bun", "uv"];

/// The state of the agents that `command` names, and of the clouds that they are set to use.
pub(crate) fn of_command(command: &[String], launcher: &dyn Launcher) -> Vec<PathBuf> {
    let Some(user) = User::of(launcher) else {
        return Vec::new();
    };
    let names = |agent| {
        let words = command.iter().flat_map(|it| it.split_whitespace());
        let mut programs = words.filter_map(|word| word.rsplit('/').next());
        programs.any(|program| program.split(['-', '@']).next() == Some(agent))
    };
    let known = [
        names("claude").then(|| user.claude()),
        names("codex").then(|| user.codex()),
        names("gemini").then(|| user.gemini()),
        names("opencode").then(|| user.opencode()),
    ];
    let mut folders: Vec<_> = known.into_iter().flatten().flatten().collect();
    let program = command.first().and_then(|path| path.rsplit('/').next());
    if let Some(name) = program.filter(|it| !it.is_empty() && !it.starts_with('.'))
        && !RUNNERS.contains(&name)
    {
        let usual = user.xdg(name).into_iter();
        let usual = usual.chain([user.home.join(format!(".{name}"))]);
        folders.extend(usual.filter(|it| it.exists()));
    }
    folders
}

pub(crate) fn of_opencode(launcher: &dyn Launcher) -> Vec<PathBuf> {
    User::of(launcher).map_or(Vec::new(), |user| user.opencode())
}

struct User<'a> {
    home: PathBuf,
    launcher: &'a dyn Launcher,
}

impl<'a> User<'a> {
    fn of(launcher: &'a dyn Launcher) -> Option<Self> {
        let home = launcher.var("HOME")?.into();
        Some(Self { home, launcher })
    }

    fn claude(&self) -> Vec<PathBuf> {
        let own = self.path("CLAUDE_CONFIG_DIR", ".claude");
        let signs = [
            ("CLAUDE_CODE_USE_BEDROCK", Cloud::Amazon),
            ("CLAUDE_CODE_USE_VERTEX", Cloud::Google),
            ("CLAUDE_CODE_USE_FOUNDRY", Cloud::Azure),
        ];
        let mut folders = self.clouds(&signs, &[own.join("settings.json")]);
        let [profiles, ..] = self.xdg("anthropic");
        let optional = [self.home.join(".claude.json"), profiles];
        folders.extend(optional.into_iter().filter(|it| it.exists()));
        folders.push(own);
        folders
    }

    fn codex(&self) -> Vec<PathBuf> {
        let own = self.path("CODEX_HOME", ".codex");
        let signs = [("amazon-bedrock", Cloud::Amazon)];
        [self.clouds(&signs, &[own.join("config.toml")]), vec![own]].concat()
    }

    fn gemini(&self) -> Vec<PathBuf> {
        let own = self.path("GEMINI_CLI_HOME", "").join(".gemini");
        let signs = ["GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai", "compute-default"];
        let settings = ["settings.json", ".env"].map(|file| own.join(file));
        let clouds = self.clouds(&signs.map(|it| (it, Cloud::Google)), &settings);
        [clouds, vec![own]].concat()
    }

    fn opencode(&self) -> Vec<PathBuf> {
        let [config, data, state] = self.xdg("opencode");
        let signs = [
            ("amazon-bedrock", Cloud::Amazon),
            ("google-vertex", Cloud::Google),
        ];
        let settings = [
            self.path("OPENCODE_CONFIG", ""),
            config.join("opencode.json"),
            config.join("opencode.jsonc"),
            data.join("auth.json"),
            state.join("model.json"),
        ];
        let mut folders = self.clouds(&signs, &settings);
        // OpenCode installs its plugin package in each folder of settings.
        let further = self.path("OPENCODE_CONFIG_DIR", ".opencode");
        folders.extend(further.exists().then_some(further));
        folders.extend([config, data, state]);
        folders
    }

    /// The logins of each cloud whose sign is a variable that is set, or a word in `settings`.
    fn clouds(&self, signs: &[(&str, Cloud)], settings: &[PathBuf]) -> Vec<PathBuf> {
        let texts = settings.iter().filter_map(|it| fs::read_to_string(it).ok());
        let text: String = texts.collect();
        let is_on = |value: String| !matches!(&*value, "" | "0" | "false");
        let is_used = |sign| text.contains(sign) || self.launcher.var(sign).is_some_and(is_on);
        let used = signs.iter().filter(|(sign, _)| is_used(sign));
        let logins = used.flat_map(|(_, cloud)| cloud.logins());
        let paths = logins.map(|(variable, default)| self.path(variable, default));
        paths.filter(|path| path.exists()).collect()
    }

    /// A program's folders for settings, data and state.
    fn xdg(&self, name: &str) -> [PathBuf; 3] {
        let bases = [
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_DATA_HOME", ".local/share"),
            ("XDG_STATE_HOME", ".local/state"),
        ];
        bases.map(|(variable, default)| self.path(variable, default).join(name))
    }

    fn path(&self, variable: &str, in_home: &str) -> PathBuf {
        let given = self.launcher.var(variable);
        let given = given.filter(|path| Path::new(path).is_absolute());
        given.map_or_else(|| self.home.join(in_home), PathBuf::from)
    }
}

#[derive(Clone, Copy)]
enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    /// Variables, each with the path in the home folder that stands for it. Any may be missing.
    fn logins(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Amazon => &[("", ".aws"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws")],
            Self::Google => &[
                ("CLOUDSDK_CONFIG", ".config/gcloud"),
                ("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud"),
            ],
            Self::Azure => &[("AZURE_CONFIG_DIR", ".azure")],
        }
    }
}
