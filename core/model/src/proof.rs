//! Whether a task's tests notice its change.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::counted;

/// What was measured of a commit's tests. It displays as the line that every view shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// This many new or changed tests pass with the change, and fail without it.
    Proven(usize),
    /// It brings tests, and none of them ran.
    DidNotRun,
    /// Its tests pass on the base's code too.
    PassesWithout,
    /// Its tests need its new functions to exist, and pass when those do nothing.
    PassesEmptied,
    /// It changes code and brings no test.
    Untested,
    /// It changes no code.
    NotNeeded,
    /// The checks give no result for each test.
    Unknown,
}

/// A [`Proof`] as `--json` and the tools spell it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofName {
    /// A new or changed test passes with the change, and fails without it.
    Proven,
    /// It brings tests, but they did not run, or pass without the change too.
    Unproven,
    /// It changes code and brings no test.
    Untested,
    /// It changes only docs, only tests, or nothing.
    NotNeeded,
    /// The checks give no result for each test.
    Unknown,
}

/// A task's proof, as two fields of its JSON. Both are null until its commit has been measured.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProofFields {
    /// Whether its tests notice its change.
    pub proof: Option<ProofName>,
    /// The same in one line.
    pub proof_summary: Option<String>,
}

impl Proof {
    /// The proof without its data.
    pub fn name(self) -> ProofName {
        match self {
            Self::Proven(_) => ProofName::Proven,
            Self::DidNotRun | Self::PassesWithout | Self::PassesEmptied => ProofName::Unproven,
            Self::Untested => ProofName::Untested,
            Self::NotNeeded => ProofName::NotNeeded,
            Self::Unknown => ProofName::Unknown,
        }
    }

    /// Whether the commit brings tests that show nothing.
    pub fn is_unproven(self) -> bool {
        self.name() == ProofName::Unproven
    }

    /// Why the commit needs a sign-off, if it does. Work that `was_unproven` cannot escape one by
    /// taking its tests out.
    pub fn concern(self, was_unproven: bool) -> Option<String> {
        match self {
            Self::Untested if was_unproven => {
                Some("its tests were taken out after they proved nothing".to_owned())
            }
            _ => self.is_unproven().then(|| self.to_string()),
        }
    }
}

impl From<Option<Proof>> for ProofFields {
    fn from(proof: Option<Proof>) -> Self {
        Self {
            proof: proof.map(Proof::name),
            proof_summary: proof.map(|proof| proof.to_string()),
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match *self {
            Self::Proven(1) => "1 new test fails without this change",
            Self::Proven(count) => {
                let tests = counted(count, "new test");
                return write!(formatter, "{tests} fail without this change");
            }
            Self::DidNotRun => "its tests did not run",
            Self::PassesWithout => "its tests pass without it",
            Self::PassesEmptied => "its tests pass with its new functions emptied",
            Self::Untested => "no tests",
            Self::NotNeeded => "no code changed",
            Self::Unknown => "the checks give no result for each test",
        })
    }
}
