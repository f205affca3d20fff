//! Running the tests as they were on the code as it is.

use std::collections::{BTreeMap, BTreeSet};

use cohort_git::{ChangeKind, TreeEdit};
use cohort_model::{CheckPhase, TreeId, failed_tests};
use cohort_source::{Extent, Language};

use super::{Examiner, edits::Edit};
use crate::{checker::CheckRequest, error::Result};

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
            for check in request
                .checks
                .iter()
                .filter(|it| failed.contains(&it.spec.name))
            {
                let results = self
                    .checker
                    .tests_on(&commit.tree, check)?
                    .unwrap_or_default();
                let tests = Vec::from_iter(failed_tests(results.tests().unwrap_or_default()));
                failing.extend(tests.is_empty().then(|| check.spec.name.clone()));
                failing.extend(tests);
            }
            if failing.is_empty() {
                failing.extend(failed);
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
pub(super) fn loosened(edits: &[Edit], data: &[&Edit]) -> Vec<String> {
    let bodies = edits.iter().flat_map(|edit| &edit.declared_after);
    let bodies = BTreeSet::from_iter(bodies.map(|test| test.body));
    // The old version would declare these a second time, beside their new home.
    let has_only_moved = |edit: &Edit| {
        let names = BTreeSet::from_iter(edit.declared_after.iter().map(|test| &test.name));
        edit.declared_before
            .iter()
            .all(|test| bodies.contains(&test.body))
            && edit
                .declared_before
                .iter()
                .any(|test| !names.contains(&test.name))
    };
    let rewritten = edits.iter().filter(|edit| match edit.kind {
        ChangeKind::Added => edit.tests == Extent::Altered && can_patch_code(edit),
        _ => edit.rewrites_tests() && !has_only_moved(edit),
    });
    Vec::from_iter(
        rewritten
            .chain(data.iter().copied())
            .map(|edit| edit.path.clone()),
    )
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
