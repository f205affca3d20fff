//! Any text as each of the five config files. What loads must load again from its snapshot.
#![no_main]

use std::path::Path;

use cohort_config::{Config, ConfigError, ConfigFile, ConfigSource, Document, Env};

struct OneFile<'a>(ConfigFile, &'a str);

impl ConfigSource for OneFile<'_> {
    fn read(&self, file: ConfigFile) -> Result<Option<Document>, ConfigError> {
        Ok((file == self.0).then(|| Document {
            origin: "fuzz".into(),
            text: self.1.into(),
        }))
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let env = Env::from([("A".into(), "3".into()), ("B".into(), String::new())]);
    for file in ConfigFile::ALL {
        if let Ok(config) = Config::load(Path::new("/dev/null"), &OneFile(file, text), &env) {
            let again = Config::from_snapshot(&config.snapshot(), &env).unwrap();
            assert_eq!(again.secrets(), config.secrets());
        }
    }
});
