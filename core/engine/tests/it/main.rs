//! The engine as a library, with real git and real checks, and a scripted backend.

mod budget;
mod changed_files;
mod gates;
mod invariants;
mod planning;
mod prompts;
mod protected_tests;
mod queue;
mod recovery;
mod red_base;
mod reviews;
mod secrets;
mod stored;
mod support;
