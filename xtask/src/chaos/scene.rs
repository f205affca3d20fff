//! A seeded project and plan, with a user's unfinished work lying about.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use anyhow::{Result, ensure};
use cohort_testkit::{Project, Ran, Request, Response, Sandbox, ScriptedModel, search_path};
use fastrand::Rng;
use serde_json::{Value, json};

/// What a task's first attempt runs into: nothing, either suite, a reviewer, or its own error.
const KINDS: [&str; 7] = [
    "plain", "plain", "plain", "quick", "full", "review", "error",
];
const USER_FILES: [&str; 4] = ["edited.txt", "staged.txt", "untracked.txt", "ignored.txt"];
const UNFINISHED: &str = "The user's unfinished work.\n";

pub(super) struct Scene {
    pub(super) project: Project,
    pub(super) tasks: Vec<String>,
    /// Present if the agent is OpenCode.
    pub(super) model: Option<ScriptedModel>,
    starts_from_objective: bool,
}

impl Scene {
    pub(super) fn new(rng: &mut Rng, is_opencode: bool, binaries: &Path) -> Result<Self> {
        let shared = Arc::new(OnceLock::<PathBuf>::new());
        let model = is_opencode.then(|| {
            let shared = shared.clone();
            ScriptedModel::start(move |request| answer(request, shared.wait()))
        });
        let mut sandbox = model
            .as_ref()
            .map_or_else(Sandbox::without_provider, Sandbox::new);
        sandbox.set("REAL_GIT", which::which("git")?);
        let project = Project::new(sandbox, binaries);
        shared.get_or_init(|| project.shared(""));

        let cards = cards(rng, is_opencode);
        let plan = json!({"tasks": cards});
        fs::create_dir(project.shared("bin"))?;
        for (name, content) in [
            ("plan.json", plan.to_string().as_str()),
            ("points.sh", include_str!("points.sh")),
            ("agent.sh", include_str!("agent.sh")),
            ("git.sh", include_str!("git.sh")),
        ] {
            fs::write(project.shared(name), content)?;
        }
        // Copied by another process: a file that any fork of this one has open cannot be run.
        let shim = project.shared("bin/git");
        crate::run(Command::new("cp").arg(project.shared("git.sh")).arg(&shim))?;
        fs::set_permissions(shim, fs::Permissions::from_mode(0o755))?;

        let script = |role| format!("sh \"$SHARED/agent.sh\" {role}");
        project
            .agent(". \"$SHARED/agent.sh\"")
            .suite("quick", &script("quick"))
            .suite("full", &script("full"));
        let backend = if is_opencode { "opencode" } else { "script" };
        let settings = json!({
            "worker": {"backend": backend, "maxConcurrent": rng.u8(1..=3)},
            "worktree": {"setup": script("setup")},
        });
        project.configure("orchestrator", settings);
        project
            .write(".gitignore", "ignored.txt\n")
            .write("common.txt", "A file that tasks compete for.\n")
            .write("edited.txt", "Committed.\n")
            .commit("Set up");
        for file in USER_FILES {
            project.write(file, UNFINISHED);
        }
        project.git(&["add", "staged.txt"]);

        let id = |card: &Value| card["id"].as_str().map(str::to_owned);
        Ok(Self {
            tasks: cards.iter().filter_map(id).collect(),
            starts_from_objective: !is_opencode && rng.u8(..4) == 0,
            project,
            model,
        })
    }

    /// `cohort run` or `cohort resume`, with the stand-in for git.
    pub(super) fn supervisor(&self, has_run: bool) -> Command {
        let mut command = self.project.cohort_command(&[]);
        match (has_run, self.starts_from_objective) {
            (true, _) => command.arg("resume"),
            (false, true) => command.args(["run", "--yes", "Do the work"]),
            (false, false) => command
                .args(["run", "--yes", "--plan"])
                .arg(self.project.shared("plan.json")),
        };
        let bin = self.project.shared("bin");
        command.env("PATH", format!("{}:{}", bin.display(), search_path()));
        command
    }

    /// The output of git with the words of `args`, which must succeed.
    pub(super) fn git(&self, args: &str) -> Result<String> {
        let ran = Ran::of(self.project.command("git").args(args.split(' ')));
        ensure!(ran.code == 0, "git {args}: {}{}", ran.stdout, ran.stderr);
        Ok(ran.stdout.trim_end().to_owned())
    }

    /// Moves the user's branch, as a user who goes on working does.
    pub(super) fn commit_as_user(&self) -> Result<String> {
        self.project.write("README.md", "A busy project.\n");
        self.git("commit --quiet --message Meanwhile -- README.md")?;
        self.git("rev-parse HEAD")
    }

    pub(super) fn check_user_files(&self) -> Result<()> {
        for file in USER_FILES {
            let is_intact = self.project.read(file).as_deref() == Some(UNFINISHED);
            ensure!(is_intact, "the user's {file} was changed");
        }
        Ok(())
    }
}

fn cards(rng: &mut Rng, is_opencode: bool) -> Vec<Value> {
    // OpenCode outlives a command that fails, and each of its turns takes seconds.
    let (count, kinds) = match is_opencode {
        true => (2, &KINDS[..4]),
        false => (rng.usize(2..=5), &KINDS[..]),
    };
    let mut cards: Vec<Value> = Vec::new();
    for number in 0..count {
        let kind = kinds[rng.usize(..kinds.len())];
        let id = format!("{kind}-{number}");
        let earlier = cards.iter().filter(|_| rng.u8(..3) == 0);
        let needs: Vec<_> = earlier.map(|card| card["id"].clone()).collect();
        let is_reviewed = kind == "review" || rng.u8(..4) == 0;
        cards.push(json!({
            "id": id,
            "prompt": format!("Work on {id}."),
            "dependsOn": needs,
            "fileOwnership": [format!("work/{id}.*")],
            "reviewers": Vec::from_iter(is_reviewed.then_some("correctness")),
        }));
    }
    if !is_opencode && rng.bool() {
        let rival = |id| json!({"id": id, "prompt": "Add your line to common.txt."});
        cards.extend(["conflict-a", "conflict-b"].map(rival));
    }
    cards
}

/// The model has OpenCode run the same script that is otherwise the agent.
fn answer(request: &Request, shared: &Path) -> Response {
    let mut point = Command::new("sh");
    point.args(["-c", ". \"$SHARED/points.sh\"; chosen 'model call'"]);
    if Ran::of(point.env_clear().env("SHARED", shared)).code == 0 {
        Response::hang()
    } else if request.mentions("Review the change below") {
        Response::say(r#"{"verdict": "pass"}"#)
    } else {
        request.play([Response::shell("sh \"$SHARED/agent.sh\"")])
    }
}
