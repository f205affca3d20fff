//! What a reviewer thinks of a change.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ReviewError, reply::trailing_object};

const MAX_FINDINGS: usize = 500;
const MIN_NOTE_CHARS: usize = 8;
const MAX_TEXT_CHARS: usize = 20_000;
const MAX_PATH_CHARS: usize = 4096;

/// A verdict with its reasons. An objection always has a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
#[schemars(!try_from)]
pub struct Opinion {
    verdict: Verdict,
    findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
}

impl Opinion {
    /// Checks the parts: up to 500 findings, and at least one unless the verdict is a pass; notes
    /// of 8 to 20,000 characters; a summary of up to 20,000; lines from 1.
    pub fn new(
        verdict: Verdict,
        findings: Vec<Finding>,
        summary: Option<String>,
    ) -> Result<Self, ReviewError> {
        if verdict != Verdict::Pass && findings.is_empty() {
            return Err(ReviewError::NoFindings(verdict));
        }
        if findings.len() > MAX_FINDINGS {
            return Err(out_of_range(
                "findings",
                format!("number at most {MAX_FINDINGS}"),
            ));
        }
        for (index, finding) in findings.iter().enumerate() {
            finding.check(&format!("findings[{index}]"))?;
        }
        at_most(MAX_TEXT_CHARS, "summary", summary.as_deref())?;
        Ok(Self {
            verdict,
            findings,
            summary,
        })
    }

    /// Reads the JSON object that a reply ends with, as [`REPLY_FORMAT`](crate::REPLY_FORMAT) asks.
    /// The error says what to tell the reviewer.
    pub fn from_reply(reply: &str) -> Result<Self, ReviewError> {
        let object = trailing_object(reply).ok_or(ReviewError::NoJson)?;
        // Read from the text, so that a second `verdict` key is refused and cannot replace the
        // first.
        serde_json::from_str::<Unchecked>(object)
            .map_err(ReviewError::NotAVerdict)?
            .try_into()
    }

    /// Whether the reviewer passes the change or objects to it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// What the reviewer found.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The reviewer's closing words.
    pub fn summary(&self) -> Option<&str> {
        self.summary.as_deref()
    }
}

#[derive(Deserialize)]
struct Unchecked {
    verdict: Verdict,
    findings: Option<Vec<Finding>>,
    summary: Option<String>,
}

impl TryFrom<Unchecked> for Opinion {
    type Error = ReviewError;

    fn try_from(parts: Unchecked) -> Result<Self, ReviewError> {
        Self::new(
            parts.verdict,
            parts.findings.unwrap_or_default(),
            parts.summary,
        )
    }
}

/// A reviewer's decision, from the best to the worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The change may land.
    Pass,
    /// It needs the changes that the findings name.
    Revise,
    /// It is harmful, or its approach is wrong.
    Block,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Pass => "pass",
            Self::Revise => "revise",
            Self::Block => "block",
        })
    }
}

/// How much a finding matters, from the most to the least.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It would lose data, open a hole or break the product.
    Critical,
    /// It must be fixed before landing.
    Major,
    /// It is worth fixing.
    Minor,
    /// A matter of taste.
    Nit,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Critical => "critical",
            Self::Major => "major",
            Self::Minor => "minor",
            Self::Nit => "nit",
        })
    }
}

/// One thing that a reviewer found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The file that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub line: Option<u32>,
    /// What is wrong and what to do, in at least 8 characters.
    pub note: String,
}

impl Finding {
    fn check(&self, name: &str) -> Result<(), ReviewError> {
        let note = format!("{name}.note");
        if self.note.trim().chars().count() < MIN_NOTE_CHARS {
            let rule = format!("say what is wrong, in at least {MIN_NOTE_CHARS} characters");
            return Err(out_of_range(&note, rule));
        }
        if self.line == Some(0) {
            return Err(out_of_range(
                &format!("{name}.line"),
                "be 1 or more, or left out",
            ));
        }
        at_most(MAX_TEXT_CHARS, &note, Some(&self.note))?;
        at_most(
            MAX_PATH_CHARS,
            &format!("{name}.file"),
            self.file.as_deref(),
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}] ", self.severity)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(formatter, "{file}:{line}: ")?,
            (Some(file), None) => write!(formatter, "{file}: ")?,
            (None, Some(line)) => write!(formatter, "line {line}: ")?,
            (None, None) => {}
        }
        formatter.write_str(self.note.trim())
    }
}

fn at_most(limit: usize, field: &str, text: Option<&str>) -> Result<(), ReviewError> {
    match text.and_then(|text| text.chars().nth(limit)) {
        Some(_) => Err(out_of_range(
            field,
            format!("have at most {limit} characters"),
        )),
        None => Ok(()),
    }
}

fn out_of_range(field: &str, rule: impl Into<String>) -> ReviewError {
    ReviewError::OutOfRange {
        field: field.to_owned(),
        rule: rule.into(),
    }
}
