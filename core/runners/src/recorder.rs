//! One run of one check.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{self, Path, PathBuf},
};

use cohort_checks::TestResults;
use tempfile::TempDir;

use crate::{collector::Collector, hooks, junit::Reports, records};

/// The tests to run, where the runner can choose. More may run, but never fewer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Test files, relative to the repository's root. They may be in any language, or not exist.
    pub files: Vec<String>,
    /// The declared names of tests in them, or none for all. If a JavaScript title is a template,
    /// such as `adds %i`, the files run whole.
    pub names: Vec<String>,
}

/// Records one run of one check, in a temporary folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Recorder {
    hooks: PathBuf,
    /// The root as it was given, and with its links resolved.
    roots: [PathBuf; 2],
    folder: TempDir,
    reports: Option<Reports>,
}

impl Recorder {
    /// Prepares for a check that runs in `directory`, in the repository at `root`. `hooks` is what
    /// [`install`](crate::install) was given.
    ///
    /// `junit` is a glob, relative to `directory`, of the JUnit XML files that the check writes.
    /// A file that is there already counts only once it is written again.
    pub fn new(
        hooks: &Path,
        root: &Path,
        directory: &Path,
        junit: Option<&str>,
        selection: Option<&Selection>,
    ) -> io::Result<Self> {
        let folder = TempDir::with_prefix("cohort-results-")?;
        let real_root = root.canonicalize()?;
        if let Some(selection) = selection {
            selection.write(&real_root, folder.path())?;
        }
        let reports = junit.map(|glob| Reports::before_run(&root.join(directory), glob));
        Ok(Self {
            hooks: path::absolute(hooks)?,
            roots: [path::absolute(root)?, real_root],
            reports: reports.transpose()?,
            folder,
        })
    }

    /// The variables to set, given all those that the check would otherwise have.
    pub fn env(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut variables = hooks::env(&self.hooks, env);
        let folder = self.folder.path().display().to_string();
        variables.insert("COHORT_RESULTS".into(), folder);
        variables
    }

    /// Reads the results once the check has ended: with a `junit` glob, those files alone. Blocks.
    pub fn finish(self) -> TestResults {
        let mut tests = Collector::new(&self.roots);
        let any_ran = match &self.reports {
            Some(reports) => reports.read(&mut tests).map(|()| true),
            None => records::read(self.folder.path(), &mut tests),
        };
        match any_ran {
            Ok(true) => TestResults::Complete(tests.finish()),
            Ok(false) => TestResults::Absent,
            Err(why) => TestResults::Unusable(why),
        }
    }
}

impl Selection {
    /// The hooks read one real path, or one name, from each line.
    fn write(&self, root: &Path, folder: &Path) -> io::Result<()> {
        let fits = |text: &String| !text.is_empty() && !text.contains(['\n', '\r']);
        if !self.files.iter().all(fits) {
            return Ok(());
        }
        let files = self.files.iter().map(|it| root.join(it).canonicalize());
        let files = files.flatten().map(|it| format!("{}\n", it.display()));
        fs::write(folder.join("files"), String::from_iter(files))?;
        let names = self.names.iter().map(|name| format!("{name}\n"));
        let names = self.names.iter().all(fits).then(|| names.collect());
        fs::write::<_, String>(folder.join("names"), names.unwrap_or_default())
    }
}
