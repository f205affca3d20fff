//! Workspaces, snapshots, merges and landing for Cohort.
