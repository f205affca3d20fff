//! Reviewer definitions, verdicts and their roll-up for Cohort.
