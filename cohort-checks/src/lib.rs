//! Named check suites and their results for Cohort.
