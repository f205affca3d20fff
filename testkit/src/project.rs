//! A scratch git repository for Cohort to work on.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{Background, McpClient, Ran, Sandbox, patience, wait_until};

/// A repository with one commit on `main`, in a [`Sandbox`] of its own.
pub struct Project {
    /// The environment that everything here runs in.
    pub sandbox: Sandbox,
    /// The checkout.
    pub dir: PathBuf,
    binaries: PathBuf,
}

impl Project {
    /// Makes the repository. `binaries` is the folder that holds `cohort` and `cohort-mcp`.
    ///
    /// `$SHARED` names a folder outside it, in which agents, checks and the test can leave notes.
    pub fn new(mut sandbox: Sandbox, binaries: impl Into<PathBuf>) -> Self {
        let (dir, shared) = (
            sandbox.root().join("project"),
            sandbox.root().join("shared"),
        );
        for folder in [&dir, &shared] {
            fs::create_dir(folder).expect("a writable scratch folder");
        }
        sandbox.set("SHARED", shared);
        let project = Self {
            sandbox,
            dir,
            binaries: binaries.into(),
        };
        project.git(&["init", "--quiet"]);
        project.write("README.md", "A project.\n").commit("Start");
        project
    }

    /// Writes a file in the checkout, with its folders.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().expect("a file's folder")).expect("a writable checkout");
        fs::write(path, content).expect("a writable checkout");
        self
    }

    /// A file of the checkout, or `None` if there is none.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.dir.join(path)).ok()
    }

    /// A path in `$SHARED`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.sandbox.root().join("shared").join(name)
    }

    /// The lines of a file in `$SHARED`. A missing file has none.
    pub fn shared_lines(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.shared(name)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    /// Makes an empty file in `$SHARED`, which lets a script's `await NAME` go on.
    pub fn signal(&self, name: &str) {
        fs::write(self.shared(name), "").expect("a writable scratch folder");
    }

    /// Waits until a file is in `$SHARED`.
    #[track_caller]
    pub fn await_signal(&self, name: &str) {
        wait_until(name, || self.shared(name).exists());
    }

    /// Commits everything in the checkout.
    pub fn commit(&self, subject: &str) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", subject]);
        self
    }

    /// Runs git in the checkout and gives its trimmed output. It must succeed.
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.command("git").args(args))
            .expect(0)
            .stdout
            .trim_end()
            .to_owned()
    }

    /// Merges `settings` into `.cohort/config/<file>.yaml`, map by map.
    pub fn configure(&self, file: &str, settings: Value) -> &Self {
        let path = format!(".cohort/config/{file}.yaml");
        let mut stored = self.read(&path).map_or(json!({}), |text| {
            serde_json::from_str(&text).expect("a file that `configure` wrote")
        });
        merge(&mut stored, settings);
        self.write(&path, format!("{stored:#}\n"))
    }

    /// Makes a shell script the agent for every role, with no default reviewer and no replanning.
    ///
    /// The script has its prompt in `$PROMPT`, and `await NAME` waits for [`signal`](Self::signal).
    pub fn agent(&self, script: &str) -> &Self {
        let path = self.sandbox.root().join("agent.sh");
        let script = format!("PROMPT=$(cat)\n{}\n{script}\n", await_function());
        fs::write(&path, script).expect("a writable scratch folder");
        self.configure(
            "providers",
            json!({"backends": {"script": {"kind": "command", "command": ["sh", path]}}}),
        );
        self.configure(
            "orchestrator",
            json!({
                "worker": {"backend": "script"},
                "review": {"default": []},
                "replan": {"maxIterations": 0},
            }),
        )
    }

    /// Makes `command` the only check of a suite, such as `quick` or `full`, named after the suite.
    pub fn suite(&self, name: &str, command: &str) -> &Self {
        self.configure(
            "orchestrator",
            json!({"checks": {"suites": {name: [{"name": name, "command": command}]}}}),
        )
    }

    /// Turns both human gates off.
    pub fn without_gates(&self) -> &Self {
        self.configure(
            "orchestrator",
            json!({"humanGates": {"planApproval": false, "preMerge": false}}),
        )
    }

    /// Writes a plan file outside the checkout, and gives its path.
    pub fn plan(&self, plan: Value) -> String {
        let path = self.sandbox.root().join("plan.json");
        fs::write(&path, plan.to_string()).expect("a writable scratch folder");
        path.to_string_lossy().into_owned()
    }

    /// A command to run in the checkout, with no input.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.command(program.as_ref());
        command.current_dir(&self.dir);
        command
    }

    /// The `cohort` command, not yet started.
    pub fn cohort_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(self.binaries.join("cohort"));
        command.args(args);
        command
    }

    /// Runs `cohort` to its end.
    #[track_caller]
    pub fn cohort(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.cohort_command(args))
    }

    /// Runs a plan to its end with `--yes --json`.
    pub fn run(&self, plan: Value) -> Ran {
        self.cohort(&["run", "--yes", "--json", "--plan", &self.plan(plan)])
    }

    /// Starts `cohort` and leaves it running, with its output thrown away.
    pub fn start(&self, args: &[&str]) -> Background {
        let mut command = self.cohort_command(args);
        Background::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    /// What `cohort status --json` prints.
    pub fn status(&self) -> Value {
        self.cohort(&["status", "--json"]).expect(0).json()
    }

    /// The `cohort-mcp` command, not yet started.
    pub fn mcp_command(&self) -> Command {
        self.command(self.binaries.join("cohort-mcp"))
    }

    /// Starts `cohort-mcp` and shakes hands with it.
    pub fn mcp(&self) -> McpClient {
        McpClient::connect(self.mcp_command())
    }
}

/// A shell command for a check or a set-up, which waits for [`Project::signal`] as an agent's
/// `await` does.
pub fn awaiting(signal: &str) -> String {
    format!("{{ {}; await {signal}; }}", await_function())
}

/// The shell function `await`. It ends its script with status 124 once the test is over or
/// [`patience`] has run out, so that no script outlives its test.
fn await_function() -> String {
    format!(
        r#"await() {{ polls={}; until [ -e "$SHARED/$1" ]; do [ -d "$SHARED" ] && [ $((polls -= 1)) -gt 0 ] || {{ echo "gave up waiting for: $1" >&2; exit 124; }}; sleep 0.05; done; }}"#,
        patience().as_millis() / 50
    )
}

fn merge(stored: &mut Value, new: Value) {
    match (stored, new) {
        (Value::Object(stored), Value::Object(new)) => {
            for (key, value) in new {
                merge(stored.entry(key).or_insert(Value::Null), value);
            }
        }
        (stored, new) => *stored = new,
    }
}
