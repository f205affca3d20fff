use std::fmt;

/// Why a config or plan file could not be used. Never holds a value that came from a variable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The text could not be fetched.
    #[error("cannot read {origin}: {cause}")]
    Read {
        /// The file, or wherever else the text is kept.
        origin: String,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// The text was fetched, and is wrong.
    #[error("{}: {problem}", place(origin, *line, key.as_deref()))]
    Invalid {
        /// The file, or wherever else the text is kept.
        origin: String,
        /// The line, from 1, where it is known.
        line: Option<usize>,
        /// The key's path, such as `checks.suites.quick[0].name`, unless the whole text is at
        /// fault.
        key: Option<String>,
        /// The cause and the fix.
        problem: String,
    },
}

impl ConfigError {
    pub(crate) fn whole(origin: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid {
            origin: origin.into(),
            line: None,
            key: None,
            problem: problem.into(),
        }
    }
}

/// `file:line: key`, as far as each is known.
fn place(origin: &str, line: Option<usize>, key: Option<&str>) -> String {
    let mut place = origin.to_owned();
    place.extend(line.map(|line| format!(":{line}")));
    place.extend(key.map(|key| format!(": {key}")));
    place
}

/// One step from a map or a list to something in it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// A problem at a key, before it is known which file set that key.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct Fault {
    pub(crate) path: Vec<Step>,
    pub(crate) problem: String,
}

impl Fault {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self::at(&[], problem)
    }

    pub(crate) fn at(keys: &[&str], problem: impl Into<String>) -> Self {
        Self {
            path: path(keys),
            problem: problem.into(),
        }
    }

    /// The same fault, seen from one level further out.
    pub(crate) fn under(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }

    /// The same fault, one level further in.
    pub(crate) fn then(mut self, step: Step) -> Self {
        self.path.push(step);
        self
    }

    pub(crate) fn located(self, origin: &str, text: Option<&str>) -> ConfigError {
        ConfigError::Invalid {
            origin: origin.to_owned(),
            line: text.and_then(|text| crate::yaml::line_of(text, &self.path)),
            key: (!self.path.is_empty()).then(|| KeyPath(&self.path).to_string()),
            problem: self.problem,
        }
    }
}

pub(crate) fn path(keys: &[&str]) -> Vec<Step> {
    keys.iter()
        .map(|key| Step::Key((*key).to_owned()))
        .collect()
}

/// Shows a path as `a.b[0].c`.
pub(crate) struct KeyPath<'a>(pub(crate) &'a [Step]);

impl fmt::Display for KeyPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => f.write_str(&excerpt(key))?,
                Step::Key(key) => write!(f, ".{}", excerpt(key))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A user's text, made short and harmless enough to quote on a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(80).collect();
    let ellipsis = if chars.next().is_some() { "…" } else { "" };
    format!("{}{ellipsis}", start.escape_debug())
}
