//! Getting a project ready: `init`, `doctor`, `login` and `config`.

/// The skill that teaches a host's model to lead a run, as Markdown with YAML front matter.
pub const SKILL: &str = include_str!("skill.md");
