//! Finding the files of a tree that hold some text.

use crate::error::Result;
use crate::{Repo, TreeId, parse};

impl Repo {
    /// The files of `tree` that match one of `globs` and hold any of `words`.
    pub async fn files_with(
        &self,
        tree: &TreeId,
        globs: &[String],
        words: &[String],
    ) -> Result<Vec<String>> {
        let output = self
            .git("grep --files-with-matches --fixed-strings --no-color --no-recurse-submodules -z")
            .variable("GIT_LITERAL_PATHSPECS", "0")
            .args(["-f", "-", tree.as_str(), "--"])
            .args(globs.iter().map(|glob| format!(":(glob){glob}")))
            .input(words.join("\n"))
            .output()
            .await?;
        if output.code == Some(1) {
            return Ok(Vec::new());
        }
        let (names, prefix) = (output.success()?, format!("{tree}:"));
        let names = parse::records(&names).map(parse::text);
        Ok(Vec::from_iter(
            names.map(|name| name.replacen(&prefix, "", 1)),
        ))
    }
}
