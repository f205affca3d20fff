//! Measures a document in constant memory, so that one past the limits is never built.

use std::mem::MaybeUninit;

use libyaml_rs as libyaml;

pub(super) const MAX_DEPTH: usize = 64;
/// Keys count too. This is 40 for each task of the largest plan.
const MAX_VALUES: usize = 2_000_000;

/// A limit that a document passes.
pub(super) struct Excess {
    pub(super) problem: String,
    pub(super) line: Option<usize>,
}

pub(super) fn too_deep() -> String {
    format!("is nested more than {MAX_DEPTH} levels deep")
}

fn too_many() -> Excess {
    Excess {
        problem: format!("is over the limit of {MAX_VALUES} keys and values"),
        line: None,
    }
}

/// Measures valid JSON, in which a separator or an opening bracket precedes every inner value.
pub(super) fn check_json(text: &str) -> Result<(), Excess> {
    let (mut values, mut in_string, mut previous) = (1, false, 0);
    let mut bytes = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (true, b'\\') => _ = bytes.next(),
            (_, b'"') => in_string = !in_string,
            (false, b',' | b':' | b'[' | b'{') => values += 1,
            (false, b']' | b'}') if matches!(previous, b'[' | b'{') => values -= 1,
            _ => {}
        }
        previous = byte;
    }
    if values > MAX_VALUES {
        return Err(too_many());
    }
    Ok(())
}

/// Measures YAML up to its end or its first syntax error, which is the reader's to report.
///
/// `serde_yaml` stores all events before it hands over the first, in time quadratic in bracket
/// depth. This drives the same parser one event at a time.
#[expect(unsafe_code, reason = "the parser has only a C-style interface")]
pub(super) fn check_yaml(text: &str) -> Result<(), Excess> {
    let mut parser = MaybeUninit::<libyaml::yaml_parser_t>::uninit();
    let mut event = MaybeUninit::<libyaml::yaml_event_t>::uninit();
    let (parser, event) = (parser.as_mut_ptr(), event.as_mut_ptr());
    let (mut values, mut depth, mut result) = (0, 0, Ok(()));
    // SAFETY: the parser is initialised before use and deleted once, and neither it nor `text` moves
    // in between. An event is read and deleted only after a successful parse has written it.
    unsafe {
        assert!(libyaml::yaml_parser_initialize(parser).ok, "out of memory");
        libyaml::yaml_parser_set_encoding(parser, libyaml::YAML_UTF8_ENCODING);
        libyaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        while result.is_ok() && libyaml::yaml_parser_parse(parser, event).ok {
            let (kind, start) = ((*event).type_, (*event).start_mark);
            libyaml::yaml_event_delete(event);
            match kind {
                libyaml::YAML_STREAM_END_EVENT => break,
                libyaml::YAML_SCALAR_EVENT | libyaml::YAML_ALIAS_EVENT => values += 1,
                libyaml::YAML_SEQUENCE_START_EVENT | libyaml::YAML_MAPPING_START_EVENT => {
                    (values, depth) = (values + 1, depth + 1);
                }
                libyaml::YAML_SEQUENCE_END_EVENT | libyaml::YAML_MAPPING_END_EVENT => depth -= 1,
                _ => {}
            }
            if values > MAX_VALUES {
                result = Err(too_many());
            } else if depth > MAX_DEPTH {
                result = Err(Excess {
                    problem: too_deep(),
                    line: Some(start.line as usize + 1),
                });
            }
        }
        libyaml::yaml_parser_delete(parser);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_are_counted_exactly() {
        // The list and these seven, whatever their text holds.
        let mixed = r#"{"k,[": [ ], "\"": {"a:": "\\"}}"#;
        for (values, is_accepted) in [(MAX_VALUES, true), (MAX_VALUES + 1, false)] {
            let text = format!("[{mixed}{}]", ",1".repeat(values - 8));
            assert_eq!(check_json(&text).is_ok(), is_accepted);
            assert_eq!(check_yaml(&text).is_ok(), is_accepted);
        }
    }
}
