use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use cohort_git::{Commit, Leftovers, Repo, Signing, TreeId, Workspace};
use tempfile::TempDir;

pub(crate) struct Project {
    pub(crate) home: TempDir,
    pub(crate) root: PathBuf,
    pub(crate) work: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
}

pub(crate) fn keep() -> Leftovers {
    Leftovers::KeepUnder("left".into())
}

impl Project {
    /// Runs `script` in an empty folder.
    pub(crate) fn raw(script: &str) -> Self {
        let home = cohort_testkit::scratch();
        let base = home.path().canonicalize().unwrap();
        let env = BTreeMap::from([
            ("HOME".into(), base.to_str().unwrap().into()),
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        let config = "[user]\nname=Tester\nemail=tester@example.com\n[init]\ndefaultBranch=main\n[protocol \"file\"]\nallow=always\n";
        std::fs::write(base.join(".gitconfig"), config).unwrap();
        let project = Self {
            root: base.join("my project"),
            work: base.join("work: \"1\""),
            home,
            env,
        };
        std::fs::create_dir(&project.root).unwrap();
        project.sh(script);
        project
    }

    /// Runs `script` after a first commit.
    pub(crate) fn new(script: &str) -> Self {
        let start = "git init -q; echo a >a; echo b >b; mkdir d; echo c >d/c; printf 'build\\n.env\\n' >.gitignore; save";
        Self::raw(&format!("{start}\n{script}"))
    }

    pub(crate) fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    pub(crate) fn agent(&self, script: &str) -> String {
        self.sh_in(&self.work, script)
    }

    fn sh_in(&self, directory: &Path, script: &str) -> String {
        let whole = format!("save() {{ git add -A; git commit -qm save; }}\n{script}");
        let output = Command::new("sh")
            .args(["-ec", &whole])
            .current_dir(directory)
            .env_clear()
            .envs(&self.env)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    pub(crate) async fn repo(&self) -> Repo {
        Repo::discover(&self.root, self.env.clone()).await.unwrap()
    }

    pub(crate) async fn at(&self, rev: &str) -> Commit {
        self.repo().await.resolve(rev).await.unwrap().unwrap()
    }

    pub(crate) async fn workspace(&self) -> Workspace {
        Workspace::new(
            self.repo().await,
            self.work.clone(),
            self.home.path().join("private"),
        )
    }

    /// A workspace at HEAD, in which an agent has run `script`.
    pub(crate) async fn after(&self, script: &str) -> Workspace {
        let workspace = self.workspace().await;
        workspace
            .checkout(&self.at("HEAD").await, keep())
            .await
            .unwrap();
        assert_eq!(self.agent("git status --porcelain"), "");
        workspace.hand_over().await.unwrap();
        self.agent(script);
        workspace
    }

    pub(crate) async fn commit(&self, tree: &TreeId) -> Commit {
        let parent = self.at("HEAD").await.id;
        self.repo()
            .await
            .commit(tree, &[&parent], "Work", Signing::Never)
            .await
            .unwrap()
    }

    pub(crate) fn changed(&self, tree: &TreeId) -> String {
        self.sh(&format!(
            "git diff-tree -r --name-status HEAD {tree} | xargs"
        ))
    }

    /// Whether a file in the history of any kept ref holds `text`.
    pub(crate) fn has_kept(&self, text: &str) -> bool {
        !self.sh(&format!("git fsck --no-dangling >&2; git grep -l {text} $(git rev-list HEAD --glob=refs/cohort) || true")).is_empty()
    }
}
