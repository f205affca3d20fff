//! The scheduler, gate, merge queue and run store of Cohort.
