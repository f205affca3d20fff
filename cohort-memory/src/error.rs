/// Why memory could not be read or changed. A refused change leaves the section as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The section is neither built in nor declared.
    #[error(
        "Unknown memory section {section:?}. Known sections: {}. To add one, list it under \
         `sections` in .cohort/config/memory.yaml",
        known.join(", ")
    )]
    UnknownSection {
        /// The name that was asked for.
        section: String,
        /// The names that would have worked.
        known: Vec<String>,
    },
    /// A declared section's name could not be a file's.
    #[error(
        "{0:?} cannot name a memory section: use at most 41 lower-case letters, digits and \
         hyphens, starting with a letter"
    )]
    InvalidName(String),
    /// A log cannot be overwritten.
    #[error("memory section \"{0}\" is an append-only log; use append, with an entry")]
    AppendOnly(String),
    /// Only a log can be appended to.
    #[error("memory section \"{0}\" is not a log; use write, with its whole content")]
    NotALog(String),
    /// A JSON section was given something else.
    #[error("memory section \"{section}\" holds JSON, and the content is not JSON: {cause}")]
    InvalidJson {
        /// The section's name.
        section: String,
        /// Where the content goes wrong.
        cause: serde_json::Error,
    },
    /// The content or entry is too large.
    #[error(
        "too much for memory section \"{section}\": the limit is {max_mib} MiB at a time; shorten \
         it"
    )]
    TooLarge {
        /// The section's name.
        section: String,
        /// The limit that was passed.
        max_mib: usize,
    },
    /// The store failed.
    #[error("cannot reach memory section \"{section}\": {cause}")]
    Store {
        /// The section's name.
        section: String,
        /// The store's error.
        cause: std::io::Error,
    },
}
