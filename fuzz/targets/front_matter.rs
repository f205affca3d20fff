//! Any text as an agent file, and as the front matter of one.
#![no_main]

use cohort_worker::AgentDefinition;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = AgentDefinition::parse("fuzz", text);
    if let Ok(agent) = AgentDefinition::parse("fuzz", &format!("---\n{text}\n---\nThe prompt.")) {
        assert!(agent.prompt.ends_with("The prompt."));
    }
});
