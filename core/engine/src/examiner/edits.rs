//! What each changed file is to the tests: one of them, the code that they judge, or both.

use std::collections::BTreeMap;

use cohort_git::{ChangeKind, TreeEdit};
use cohort_model::{Checks, TreeId};
use cohort_source::{DeclaredTest, Extent, Language};

use super::{Examiner, package_json, scripts::Scripts};
use crate::{ecosystems::MANIFESTS, error::Result, system::blocking};

/// How many files one git process is asked for.
const READ_LIMIT: usize = 5_000;
const DOC_EXTENSIONS: [&str; 5] = ["md", "markdown", "rst", "adoc", "rdoc"];
/// These are docs only in a folder of docs.
const DOC_ASSETS: [&str; 9] = [
    "txt", "mdx", "html", "png", "jpg", "jpeg", "gif", "svg", "pdf",
];
const DOC_NAMES: [&str; 7] = [
    "README",
    "LICENSE",
    "CHANGELOG",
    "CHANGES",
    "NOTICE",
    "AUTHORS",
    "COPYING",
];

/// One file in two versions.
pub(super) struct Edit {
    pub(super) path: String,
    pub(super) kind: ChangeKind,
    pub(super) role: Role,
    /// The tree that has the old version.
    pub(super) old_tree: TreeId,
    /// The two texts. One that is absent, too large or of no use here is empty.
    pub(super) before: String,
    pub(super) after: String,
    pub(super) declared_before: Vec<DeclaredTest>,
    pub(super) declared_after: Vec<DeclaredTest>,
    /// How far the file's product code has changed.
    pub(super) code: Extent,
    /// How far its tests and runner settings have.
    pub(super) tests: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// All of it judges the work.
    Test,
    /// A check command runs it.
    Script,
    /// It is the product, though it may hold tests or runner settings too.
    Code,
    Docs,
}

impl Examiner {
    /// The files in which `tree` differs from `base`. Each of `earlier` is compared with its
    /// version in the tree that it names instead.
    pub(super) async fn edits(
        &self,
        [base, tree]: [&TreeId; 2],
        earlier: &BTreeMap<String, TreeId>,
        checks: &Checks,
    ) -> Result<Vec<Edit>> {
        let mut changed = BTreeMap::new();
        for change in self.repo.changes(base, tree).await? {
            changed.insert(change.path, (change.kind, base));
        }
        for old_tree in std::collections::BTreeSet::from_iter(earlier.values()) {
            for change in self.repo.changes(old_tree, tree).await? {
                if earlier.get(&change.path) == Some(old_tree) {
                    changed.insert(change.path, (change.kind, old_tree));
                }
            }
        }
        let scripts = self.scripts(base, checks).await?;
        let edits = changed.into_iter().map(|(path, (kind, old_tree))| {
            let role = self.role(&path, kind, &scripts);
            Edit::unread(path, kind, role, old_tree.clone())
        });
        let mut edits = Vec::from_iter(edits);
        let mut readable = Vec::from_iter(edits.iter_mut().filter(|edit| edit.is_worth_reading()));
        for chunk in readable.chunks_mut(READ_LIMIT) {
            let versions = chunk
                .iter()
                .flat_map(|it| [(&it.old_tree, &*it.path), (tree, &*it.path)]);
            let contents = self.repo.read_files(&Vec::from_iter(versions)).await?;
            let pairs = chunk.iter_mut().zip(contents.chunks(2));
            blocking(|| pairs.for_each(|(edit, pair)| edit.read(&pair[0], &pair[1])));
        }
        Ok(edits)
    }

    pub(super) fn is_protected(&self, path: &str) -> bool {
        let (protected, inside) = (
            &self.rules.protected_files,
            path.strip_prefix(self.repo.prefix()),
        );
        protected.contains(path) || inside.is_some_and(|inside| protected.contains(inside))
    }

    fn role(&self, path: &str, kind: ChangeKind, scripts: &Scripts) -> Role {
        let (name, extension) = (file_name(path), path.rsplit_once('.').unwrap_or_default().1);
        let in_docs = path.split('/').any(|part| matches!(part, "docs" | "doc"));
        match () {
            () if kind != ChangeKind::Added && scripts.contains(path) => Role::Script,
            () if name == "package.json" => Role::Code,
            () if self.is_protected(path) => Role::Test,
            () if DOC_EXTENSIONS.contains(&extension)
                || in_docs && DOC_ASSETS.contains(&extension)
                || DOC_NAMES.contains(&name.trim_end_matches(".txt")) =>
            {
                Role::Docs
            }
            () => Role::Code,
        }
    }

    /// The files that `checks` run, directly or through the base's `package.json`.
    async fn scripts(&self, base: &TreeId, checks: &Checks) -> Result<Scripts> {
        let (commands, mut package) = (commands(checks), Vec::new());
        let uses = |manager: &&str| commands.iter().any(|command| command.contains(manager));
        if ["npm", "yarn", "bun"].iter().any(uses) {
            let path = format!("{}package.json", self.repo.prefix());
            package = self
                .repo
                .read_files(&[(base, &path)])
                .await?
                .remove(0)
                .unwrap_or_default();
        }
        let indirect = package_json::scripts_used(&String::from_utf8_lossy(&package), &commands);
        let indirect = indirect.values().map(String::as_str);
        Ok(Scripts::in_commands(
            commands.iter().copied().chain(indirect),
        ))
    }
}

impl Edit {
    fn unread(path: String, kind: ChangeKind, role: Role, old_tree: TreeId) -> Self {
        let extent = match kind {
            ChangeKind::Added if role != Role::Code => Extent::Added,
            // Any new file of the product may change what the old tests see.
            _ => Extent::Altered,
        };
        let (code, tests) = match role {
            Role::Test | Role::Script => (Extent::Same, extent),
            Role::Code => (extent, Extent::Same),
            Role::Docs => (Extent::Same, Extent::Same),
        };
        let (before, after, declared_before, declared_after) = Default::default();
        Self {
            path,
            kind,
            role,
            old_tree,
            before,
            after,
            declared_before,
            declared_after,
            code,
            tests,
        }
    }

    fn is_worth_reading(&self) -> bool {
        self.is_parsed() || self.is_whole_test() && self.kind == ChangeKind::Modified
    }

    fn is_parsed(&self) -> bool {
        let manifests = ["Cargo.toml", "pyproject.toml", "setup.cfg", "package.json"];
        self.language().is_some() || manifests.contains(&file_name(&self.path))
    }

    fn read(&mut self, before: &Option<Vec<u8>>, after: &Option<Vec<u8>>) {
        // A file that is too large to read counts as altered throughout.
        if before.is_none() && self.kind != ChangeKind::Added
            || after.is_none() && self.kind != ChangeKind::Deleted
        {
            return;
        }
        let text = |it: &Option<Vec<u8>>| {
            String::from_utf8_lossy(it.as_deref().unwrap_or_default()).into_owned()
        };
        (self.before, self.after) = (text(before), text(after));
        if !self.is_parsed() {
            return;
        }
        self.declared_before = cohort_source::tests(&self.path, &self.before);
        self.declared_after = cohort_source::tests(&self.path, &self.after);
        let difference = cohort_source::compare(&self.path, &self.before, &self.after);
        (self.code, self.tests) = match self.role {
            Role::Test | Role::Script => (Extent::Same, difference.code.max(difference.tests)),
            // A new package's scripts are part of that package.
            _ if self.kind == ChangeKind::Added && self.is_manifest() => {
                (Extent::Added, Extent::Same)
            }
            _ => (difference.code, difference.tests),
        };
    }

    pub(super) fn language(&self) -> Option<Language> {
        Language::of(&self.path)
    }

    pub(super) fn is_whole_test(&self) -> bool {
        matches!(self.role, Role::Test | Role::Script)
    }

    pub(super) fn is_manifest(&self) -> bool {
        MANIFESTS
            .split_whitespace()
            .any(|name| name == file_name(&self.path))
    }

    /// Whether it changes or removes tests or settings that were there.
    pub(super) fn rewrites_tests(&self) -> bool {
        self.tests == Extent::Altered && self.kind != ChangeKind::Added
    }

    /// Makes the file what it is in `tree`.
    pub(super) fn copy_from(&self, tree: &TreeId) -> TreeEdit {
        let (tree, path) = (tree.clone(), self.path.clone());
        TreeEdit::CopyFrom { tree, path }
    }

    pub(super) fn write(&self, text: String) -> TreeEdit {
        let (path, content) = (self.path.clone(), text.into_bytes());
        TreeEdit::Write { path, content }
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn commands(checks: &Checks) -> Vec<&str> {
    Vec::from_iter(checks.iter().map(|check| &*check.spec.command))
}
