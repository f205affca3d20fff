//! Running the tests as they were on the code as it is.

use std::collections::{BTreeMap, BTreeSet};

use cohort_checks::{Outcome, Test};
use cohort_git::{ChangeKind, TreeEdit};
use cohort_model::{CheckPhase, TreeId, failed_tests};
use cohort_source::{Extent, Language};

use super::{
    Examiner,
    edits::{Edit, file_name},
};
use crate::{checker::CheckRequest, error::Result};

/// A new file with one of these names can load a plugin into the old tests.
const RUNNER_SETTINGS: [&str; 5] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "setup.cfg",
];

impl Examiner {
    /// What fails on the commit of `request` with the tests of `edits` put back, and again with
    /// `data` put back too. It is `None` if that leaves nothing to try.
    ///
    /// Data may turn out to be the product's, and then only the first run shows what it breaks.
    pub(super) async fn failing_old_tests(
        &self,
        request: CheckRequest<'_>,
        edits: &[Edit],
        data: &[&Edit],
    ) -> Result<Option<BTreeSet<String>>> {
        let tests = Vec::from_iter(edits.iter().filter_map(with_old_tests));
        let with_data = tests
            .iter()
            .cloned()
            .chain(data.iter().map(|edit| edit.copy_from(&edit.old_tree)));
        let (with_data, mut failing) = (Vec::from_iter(with_data), None);
        let mixtures = [(&tests, !tests.is_empty()), (&with_data, !data.is_empty())];
        for (restore, _) in mixtures.into_iter().filter(|(_, is_needed)| *is_needed) {
            let commit = &self.mixture(request, &request.commit.tree, restore).await?;
            let failing: &mut BTreeSet<_> = failing.get_or_insert_default();
            if commit.tree == request.built_on.tree {
                continue;
            }
            let phase = CheckPhase::BaseTests;
            let request = CheckRequest {
                phase,
                commit,
                is_clean: false,
                ..request
            };
            let failed = self.checker.check(request).await?.failed;
            for check in request.checks.iter() {
                let results = self
                    .checker
                    .tests_on(&commit.tree, check)?
                    .unwrap_or_default();
                let mut tests =
                    BTreeSet::from_iter(failed_tests(results.tests().unwrap_or_default()));
                if failed.contains(&check.spec.name) {
                    failing.extend(tests.is_empty().then(|| check.spec.name.clone()));
                } else if !tests.is_empty() {
                    // A check may be let off as a whole, while its green tests still judge.
                    let before = self.checker.baseline(&request.built_on.tree, check)?;
                    let before = before.tests().unwrap_or_default().iter();
                    let green = before.filter(|test| test.outcome == Outcome::Passed);
                    tests = &tests & &green.map(Test::to_string).collect();
                }
                failing.extend(tests);
            }
            if failing.is_empty() {
                failing.extend(failed);
            }
        }
        Ok(failing)
    }

    /// `failing` without the tests that fail on the commit as it is, which no edit has hidden.
    pub(super) fn only_in_old_form(
        &self,
        request: CheckRequest<'_>,
        mut failing: BTreeSet<String>,
    ) -> Result<BTreeSet<String>> {
        for check in request.checks.iter() {
            if !failing.is_empty()
                && let Some(results) = self.checker.tests_on(&request.commit.tree, check)?
            {
                for test in failed_tests(results.tests().unwrap_or_default()) {
                    failing.remove(&test);
                }
            }
        }
        Ok(failing)
    }
}

/// Puts a file's tests and runner settings back as they were, and leaves its code.
fn with_old_tests(edit: &Edit) -> Option<TreeEdit> {
    match edit.tests {
        Extent::Same => None,
        _ if edit.is_whole_test() => Some(edit.copy_from(&edit.old_tree)),
        // The tests of a file that is gone have no place. Whether they run elsewhere is measured.
        _ if edit.kind == ChangeKind::Deleted => None,
        _ => {
            cohort_source::graft(&edit.path, &edit.after, &edit.before).map(|text| edit.write(text))
        }
    }
}

/// Whether new tests in `edit` share a process with the old ones, and can replace the code that
/// those call.
pub(super) fn can_patch_code(edit: &Edit) -> bool {
    let runs_alone = edit.kind == ChangeKind::Added && !edit.declared_after.is_empty();
    match edit.language() {
        _ if edit.tests == Extent::Same => false,
        Some(Language::Rust) => false,
        Some(Language::JavaScript) => !runs_alone,
        Some(Language::Python | Language::Go) | None => true,
    }
}

/// The files whose old version has to go on judging later tasks. Otherwise one task could loosen a
/// test, and the next could break what it tested.
///
/// They are all of a commit's test files or none, since a test may have moved from one to another,
/// or need a helper that came with it.
pub(super) fn loosened(edits: &[Edit], data: &[&Edit]) -> Vec<String> {
    let loosens = |edit: &Edit| match edit.kind {
        ChangeKind::Added if edit.language().is_none() => {
            edit.tests != Extent::Same && RUNNER_SETTINGS.contains(&file_name(&edit.path))
        }
        _ if assigns_to_others(edit) => true,
        ChangeKind::Added => edit.tests == Extent::Altered && can_patch_code(edit),
        _ => edit.rewrites_tests(),
    };
    if data.is_empty() && !edits.iter().any(loosens) {
        return Vec::new();
    }
    let tests = edits.iter().filter(|edit| edit.tests != Extent::Same);
    let paths = tests.chain(data.iter().copied()).map(|it| it.path.clone());
    Vec::from_iter(BTreeSet::from_iter(paths))
}

/// Whether Python tests gain an assignment to a member of something, which can outlast them.
fn assigns_to_others(edit: &Edit) -> bool {
    let count = |text: &str| {
        let targets = text
            .lines()
            .filter_map(|line| Some(line.split_once(" = ")?.0.trim()));
        let members = targets.filter(|it| it.contains(['.', '[']));
        members.filter(|it| !it.starts_with("self.")).count() + text.matches(" setattr(").count()
    };
    edit.language() == Some(Language::Python)
        && edit.is_whole_test()
        && count(&edit.after) > count(&edit.before)
}

/// `earlier` without the files that hold the `failing` tests, or with none if one lies elsewhere.
pub(super) fn without_files_of(
    mut earlier: BTreeMap<String, TreeId>,
    failing: &BTreeSet<String>,
) -> BTreeMap<String, TreeId> {
    let files = BTreeSet::from_iter(
        failing
            .iter()
            .map(|test| test.split("::").next().unwrap_or(test)),
    );
    let is_located = files.iter().all(|file| earlier.contains_key(*file));
    earlier.retain(|path, _| is_located && !files.contains(&**path));
    earlier
}
