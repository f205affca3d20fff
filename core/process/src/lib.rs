//! Starts, confines and stops process trees for Cohort.
