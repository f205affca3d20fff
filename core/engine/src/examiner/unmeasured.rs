//! Concerns that no test result can raise: what the checks run, and tests that give no results.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use cohort_git::ChangeKind;
use cohort_model::text::list;
use regex::Regex;

use super::{
    edits::{Edit, Role, file_name},
    package_json::scripts_used,
    scripts::is_named_for_checking,
};

/// How the runners that Cohort cannot read switch a test off: Mocha, RSpec, JUnit and the like.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\b(?:it|test|describe|this)\.(?:skip|only)\b|\bx(?:it|describe)\b|@Disabled|@Ignore",
    )
});
static FORCED_SUCCESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\bexit[ (]+0\b|\|\| *(?:true|:)|set \+e"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant that the tests use")
}

/// What a person should look at in `edits`, one sentence each. `measured` has the declared names
/// of the tests that have results.
pub(super) fn concerns(edits: &[Edit], commands: &[&str], measured: &HashSet<&str>) -> Vec<String> {
    let (mut concerns, mut names, mut bodies) = (Vec::new(), HashMap::new(), HashSet::new());
    for edit in edits {
        for test in &edit.declared_after {
            // A runner may find its tests by their files' names.
            *names.entry(&test.name).or_default() |= edit.is_whole_test();
            bodies.insert((test.body, edit.is_whole_test()));
        }
    }
    for edit in edits {
        let Edit {
            path,
            before,
            after,
            ..
        } = edit;
        let grows =
            |pattern: &Regex| pattern.find_iter(after).count() > pattern.find_iter(before).count();
        if edit.kind == ChangeKind::Added {
            if [".cohort/config/", ".opencode/agent"]
                .iter()
                .any(|place| path.contains(place))
            {
                concerns.push(format!("config is added: {path}"));
            }
            continue;
        }
        let mut unmeasured = Vec::from_iter(&edit.declared_before);
        unmeasured.retain(|test| !measured.contains(&*test.name));
        let is_measured = unmeasured.len() < edit.declared_before.len();
        let gone = unmeasured.iter().filter(|test| {
            let is_kept = |in_tests| {
                bodies.contains(&(test.body, in_tests)) || names.get(&test.name) == Some(&in_tests)
            };
            !is_kept(true) && (edit.is_whole_test() || !is_kept(false))
        });
        let gone = list(gone.map(|test| &test.name));
        if !gone.is_empty() && (edit.is_whole_test() || measured.is_empty()) {
            concerns.push(format!("tests removed from {path}: {gone}"));
        }
        if edit.is_whole_test() && !is_measured && grows(&SKIP) {
            concerns.push(format!("tests are skipped or switched off in {path}"));
        }
        let is_opaque = measured.is_empty() && edit.declared_before.is_empty();
        if edit.kind == ChangeKind::Deleted && edit.is_whole_test() && is_opaque {
            concerns.push(format!("{path} is deleted"));
        }
        let is_cut = is_opaque && is_named_for_checking(path) && loses_lines(before, after);
        if edit.role == Role::Script
            && edit.kind == ChangeKind::Modified
            && (grows(&FORCED_SUCCESS) || is_cut)
        {
            concerns.push(format!("the check script {path} is weakened or rewritten"));
        }
        if file_name(path) == "package.json" {
            let (old, new) = (
                scripts_used(before, commands),
                scripts_used(after, commands),
            );
            // What a further step or flag does to the tests is measured, where they give results.
            let is_harmless = !measured.is_empty() && only_gain_words(&old, &new);
            if !old.is_empty() && old != new && !is_harmless {
                concerns.push(format!(
                    "the scripts that the checks use are changed in {path}"
                ));
            }
        }
    }
    concerns
}

/// Whether each script keeps its words, and gains none that could hide a failure.
fn only_gain_words(old: &HashMap<String, String>, new: &HashMap<String, String>) -> bool {
    let breaks = |script: &str| {
        script
            .replace("&&", "")
            .matches(['|', ';', '&', '#', '\n'])
            .count()
    };
    old.iter().all(|(name, old)| {
        new.get(name).is_some_and(|new| {
            let mut words = new.split_whitespace();
            breaks(new) <= breaks(old)
                && old
                    .split_whitespace()
                    .all(|word| words.any(|it| it == word))
        })
    })
}

fn loses_lines(before: &str, after: &str) -> bool {
    let kept = HashSet::<_>::from_iter(after.lines().map(str::trim));
    let lines = before.lines().map(str::trim);
    let mut changed = lines.filter(|line| !line.starts_with('#') && !kept.contains(line));
    // A line that was only added to is not lost.
    changed.any(|line| !after.contains(line))
}
