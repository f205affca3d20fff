//! Read-only agents, whose reply must be of a certain shape.

use cohort_git::{Commit, Signing, TreeEdit};
use cohort_worker::BackendError;

use super::{Casting, Conversation, Part};
use crate::{
    EngineError, PathSet, PatternError, Result, context::Context, layout::Pool, locks::Urgency,
    record::TurnProgress, store::About,
};

/// Why a reply was not taken.
pub(crate) enum Rejection {
    /// It does not parse. It is asked for once more.
    Malformed(String),
    /// It parses and is wrong. It goes back up to `worker.maxRepairs` times.
    Invalid(String),
}

pub(crate) struct Reader<'a> {
    pub(crate) about: About<'a>,
    pub(crate) part: Part<'a>,
    /// What it gets to read.
    pub(crate) commit: &'a Commit,
    pub(crate) briefing: String,
    /// The instruction on how to reply, repeated with every message.
    pub(crate) format: &'a str,
    pub(crate) attempt: u32,
}

impl Context {
    /// Asks until `accept` takes a reply. If it takes none, that is a [`BackendError::Agent`].
    pub(crate) async fn consult<T>(
        &self,
        reader: Reader<'_>,
        accept: impl Fn(&str) -> Result<T, Rejection>,
    ) -> Result<T> {
        let Reader {
            about,
            part,
            commit,
            briefing,
            format,
            attempt,
        } = reader;
        let casting = self.cast(about, part).await?;
        let commit = self.with_own_files_of_base(&casting, commit).await?;
        let lease = self
            .lease(about, Pool::Readers, &commit, Urgency::Normal)
            .await?;
        let mut conversation = Conversation::new(self, about, &casting, &lease.site, None);
        let (mut malformed_left, mut invalid_left) = (
            1,
            self.engine.config().orchestrator.worker.max_repairs.max(1),
        );
        let (mut message, mut asked) = (format.to_owned(), 0);
        let outcome = loop {
            conversation.progress = TurnProgress::default();
            // A reviewer's attempt is that of the work that it judges.
            let number = if matches!(part, Part::Planner) {
                attempt + asked
            } else {
                attempt
            };
            asked += 1;
            let verdict = match conversation.say(&briefing, &message, number).await {
                Ok(reply) => accept(&reply),
                Err(EngineError::Backend(BackendError::Agent(problem))) => {
                    Err(Rejection::Malformed(problem))
                }
                Err(error) => break Err(error),
            };
            let (left, problem) = match verdict {
                Ok(accepted) => break Ok(accepted),
                Err(Rejection::Malformed(problem)) => (&mut malformed_left, problem),
                Err(Rejection::Invalid(problem)) => (&mut invalid_left, problem),
            };
            if *left == 0 {
                break Err(BackendError::Agent(format!(
                    "the {} gave no usable reply: {problem}",
                    casting.role.as_str()
                ))
                .into());
            }
            *left -= 1;
            self.note(
                about,
                &format!("asking the {} again: {problem}", casting.role.as_str()),
            )?;
            message = format!(
                "## Your last reply could not be used\n{}\n\n{format}",
                self.hide(&problem)
            );
        };
        conversation.rest().await;
        outcome
    }

    /// `commit`, with the files that the agent takes orders from as the user left them.
    async fn with_own_files_of_base(&self, casting: &Casting, commit: &Commit) -> Result<Commit> {
        let unusable = |error: PatternError| {
            EngineError::Preflight(format!("the backend {}: {error}", casting.backend_name))
        };
        let own = PathSet::new(&casting.backend.own_files()).map_err(unusable)?;
        let base = self.run()?.base.tree;
        if own.is_empty() || base == commit.tree {
            return Ok(commit.clone());
        }
        let is_own =
            |path: &String| own.contains(path.strip_prefix(self.repo.prefix()).unwrap_or(path));
        let changed = self
            .repo
            .changes(&base, &commit.tree)
            .await?
            .into_iter()
            .map(|change| change.path);
        let restore = |path| TreeEdit::CopyFrom {
            tree: base.clone(),
            path,
        };
        let edits: Vec<_> = changed.filter(is_own).map(restore).collect();
        if edits.is_empty() {
            return Ok(commit.clone());
        }
        let tree = self.repo.edit_tree(&commit.tree, &edits).await?;
        let subject = "Put back the reviewer's own settings";
        Ok(self
            .repo
            .commit(&tree, &[&commit.id], subject, Signing::Never)
            .await?)
    }
}
