//! Layered YAML configuration, providers and model routing for Cohort.
