//! The YAML reader on any text.
#![no_main]

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = cohort_config::yaml::parse::<Value>(text, "fuzz") {
        assert!(error.to_string().starts_with("fuzz"), "{error}");
    }
});
