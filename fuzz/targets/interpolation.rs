//! `${VAR}` in any text. Doubling the dollar signs must turn every placeholder into plain text.
#![no_main]
#![allow(dead_code)]

#[path = "../../cohort-config/src/interpolate.rs"]
mod interpolate;

mod error {
    #[derive(Debug)]
    pub(crate) struct Fault;

    impl Fault {
        pub(crate) fn new(_message: String) -> Self {
            Self
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let env = [("A".into(), "${B}".into()), ("B".into(), String::new())].into();
    let variables = interpolate::Variables::new(&env);
    let _ = variables.expand(text);
    assert_eq!(variables.expand(&text.replace("${", "$${")).unwrap(), text);
});
