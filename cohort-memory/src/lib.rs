//! Project memory and token-capped context bundles for Cohort.
