//! `setup.cfg`.

use serde_json::Value;

use super::Settings;

/// Each line, with whether its section is a test runner's.
fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut is_test = false;
    text.split_inclusive('\n').map(move |line| {
        if let Some(section) = line.strip_prefix('[') {
            let runners = ["tool:pytest]", "coverage:", "tox:", "testenv"];
            is_test = runners.iter().any(|it| section.starts_with(it));
        }
        (line, is_test)
    })
}

pub(super) fn read(text: &str) -> Settings {
    let side = |wanted: bool| {
        let lines = lines(text).filter(|it| it.1 == wanted).map(|it| it.0);
        let lines = lines.filter(|it| !it.trim().is_empty() && !it.trim().starts_with(['#', ';']));
        let lines = Vec::from_iter(lines.map(|line| match line.split_once('=') {
            _ if line.starts_with([' ', '\t']) => format!(" {}", line.trim()),
            Some((key, value)) => format!("{}={}", key.trim(), value.trim()),
            None => line.trim().to_owned(),
        }));
        let entry = (!lines.is_empty()).then(|| ("lines".to_owned(), Value::from(lines)));
        entry.into_iter().collect()
    };
    Settings {
        code: side(false),
        tests: side(true),
    }
}

pub(super) fn graft(code: &str, tests: &str) -> String {
    let (code, tests) = (
        lines(code).filter(|it| !it.1),
        lines(tests).filter(|it| it.1),
    );
    let lines = code.chain(tests).map(|it| it.0.trim_end());
    lines.flat_map(|line| [line, "\n"]).collect()
}
