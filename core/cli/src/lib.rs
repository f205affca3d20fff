//! The terminal and browser views of Cohort.
