//! A scratch project whose checks are recorded.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use cohort_checks::{Outcome, Test, TestResults};
use cohort_runners::{Recorder, Selection};
use cohort_testkit::{Ran, scratch};
use tempfile::TempDir;

pub(crate) struct Project {
    scratch: TempDir,
    pub(crate) root: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
}

pub(crate) struct Run {
    pub(crate) ran: Ran,
    pub(crate) results: TestResults,
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let scratch = scratch();
        let text = |path: &Path| path.display().to_string();
        let path = match cfg!(feature = "full-tests") {
            true => cohort_testkit::runners_path(),
            false => cohort_testkit::search_path(),
        };
        let rustup = text(&env::home_dir().unwrap().join(".rustup"));
        let variables = [
            ("PATH", path),
            ("HOME", text(scratch.path())),
            ("RUSTUP_HOME", env::var("RUSTUP_HOME").unwrap_or(rustup)),
            // Go's standard library takes long to compile.
            ("GOCACHE", format!("{}/go", env!("CARGO_TARGET_TMPDIR"))),
            ("GOPROXY", "off".into()),
            ("GOTOOLCHAIN", "local".into()),
            ("CARGO_NET_OFFLINE", "true".into()),
            ("npm_config_offline", "true".into()),
            ("npm_config_update_notifier", "false".into()),
            ("NO_COLOR", "1".into()),
        ];
        let toolchain = env::vars().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN");
        let variables = variables.map(|(name, value)| (name.to_owned(), value));
        let project = Self {
            root: scratch.path().join("my project"),
            env: variables.into_iter().chain(toolchain).collect(),
            scratch,
        };
        fs::create_dir(&project.root).unwrap();
        cohort_runners::install(&project.hooks()).unwrap();
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub(crate) fn hooks(&self) -> PathBuf {
        self.scratch.path().join("Cohort's hooks")
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn run(&self, script: &str) -> Run {
        self.record(script, None, None)
    }

    pub(crate) fn select(&self, script: &str, files: &[&str], names: &[&str]) -> Run {
        let [files, names] = [files, names].map(|it| it.iter().map(|it| (*it).into()).collect());
        self.record(script, None, Some(&Selection { files, names }))
    }

    pub(crate) fn record(
        &self,
        script: &str,
        junit: Option<&str>,
        selection: Option<&Selection>,
    ) -> Run {
        let root = &self.root;
        let recorder = Recorder::new(&self.hooks(), root, root, junit, selection).unwrap();
        let ran = Ran::of(self.command(script).envs(recorder.env(&self.env)));
        let results = recorder.finish();
        Run { ran, results }
    }

    /// `script` with no hooks.
    pub(crate) fn command(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(&self.root);
        command.env_clear().envs(&self.env);
        command
    }
}

impl Run {
    #[track_caller]
    fn tests(&self) -> &[Test] {
        let tests = self.results.tests();
        tests.unwrap_or_else(|| panic!("{:?}\n{}", self.results, self.output()))
    }

    fn output(&self) -> String {
        format!("{}{}", self.ran.stdout, self.ran.stderr)
    }

    /// Asserts the exit code, and each test as `OUTCOME SUITE::NAME <DECLARED>`.
    #[track_caller]
    pub(crate) fn gives(&self, code: i32, expected: &[&str]) -> &Self {
        let line = |test: &Test| {
            let outcome = match test.outcome {
                Outcome::Passed => "pass",
                Outcome::Failed(_) => "FAIL",
                Outcome::Skipped => "skip",
            };
            format!("{outcome} {test} <{}>", test.declared)
        };
        let lines = Vec::from_iter(self.tests().iter().map(line));
        assert_eq!(lines, expected, "{}", self.output());
        assert_eq!(self.ran.code, code, "{}", self.output());
        self
    }

    /// Asserts that some failure's message has `text`.
    #[track_caller]
    pub(crate) fn explains(&self, text: &str) -> &Self {
        let has = |it: &Test| matches!(&it.outcome, Outcome::Failed(why) if why.contains(text));
        assert!(self.tests().iter().any(has), "{:?}", self.results);
        self
    }

    #[track_caller]
    pub(crate) fn prints(&self, text: &str) -> &Self {
        assert!(self.output().contains(text), "{}", self.output());
        self
    }

    #[track_caller]
    pub(crate) fn is_unusable(&self, text: &str) {
        let is_so = matches!(&self.results, TestResults::Unusable(why) if why.contains(text));
        assert!(
            is_so,
            "{:.500}\n{}",
            format!("{:?}", self.results),
            self.output()
        );
    }
}
