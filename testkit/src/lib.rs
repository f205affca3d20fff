//! A scripted model server and fixtures for Cohort's tests, demo and benchmarks.
