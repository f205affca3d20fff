//! Keeping replies to a size that every host passes on whole.

use cohort_report::text::middle;
use serde::Serialize;
use serde_json::Value;

/// The most JSON in a reply. Gemini CLI cuts at 40,000 characters; other hosts allow more.
pub(crate) const REPLY_BYTES: usize = 38_000;
/// The most JSON in one page of a list or a text.
pub(crate) const PAGE_BYTES: usize = 30_000;
/// The most text in a message that stands in a list.
pub(crate) const NOTE_BYTES: usize = 1_000;

/// The bytes of a text and the items of a list that [`fit`] keeps, from its first try to its last.
const CUTS: [(usize, usize); 9] = [
    (16_000, 200),
    (4_000, 200),
    (2_000, 200),
    (500, 200),
    (500, 50),
    (200, 20),
    (200, 8),
    (200, 3),
    (100, 1),
];

pub(crate) fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// As many of the first `items` as make up `bytes` of JSON, and always one, so that paging ends.
pub(crate) fn first_fitting<T: Serialize>(
    items: impl IntoIterator<Item = T>,
    bytes: usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &T| {
        let is_first = used == 0;
        used += size(item) + 1;
        is_first || used <= bytes
    };
    items.into_iter().take_while(fits).collect()
}

/// Where the next page starts, if there is one.
pub(crate) fn next_offset(offset: u32, shown: usize, total: usize) -> Option<usize> {
    Some(offset as usize + shown).filter(|next| *next < total)
}

/// The longest start of `text` that is at most a page of JSON.
pub(crate) fn first_page(text: &str) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        used += size(character) - "\"\"".len();
        used > PAGE_BYTES
    });
    overflow.map_or(text, |(end, _)| &text[..end])
}

/// The last resort for an object that paging has not brought within [`REPLY_BYTES`]: its long
/// texts and lists are cut, and it is marked as `clipped`.
pub(crate) fn fit(reply: Value) -> Value {
    if size(&reply) <= REPLY_BYTES {
        return reply;
    }
    let mut smaller = Value::Null;
    for (bytes, items) in CUTS {
        smaller = cut(&reply, bytes, items);
        smaller["clipped"] = true.into();
        if size(&smaller) <= REPLY_BYTES {
            break;
        }
    }
    smaller
}

fn cut(value: &Value, bytes: usize, items: usize) -> Value {
    let cut = |inner| cut(inner, bytes, items);
    match value {
        Value::String(text) => middle(text, bytes).into(),
        Value::Array(list) => list.iter().take(items).map(cut).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, inner)| (key.clone(), cut(inner)))
            .collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_reply_is_brought_within_the_limit(word in "(?s).{1,4}", repeats in 1..3_000usize, rows in 1..40usize) {
            let text = word.repeat(repeats);
            let reply = json!({
                "id": "kept",
                "rows": vec![json!({"text": text, "list": vec![&word; 300]}); rows],
            });
            let fitted = fit(reply.clone());
            prop_assert!(size(&fitted) <= REPLY_BYTES);
            prop_assert_eq!(&fitted["id"], "kept");
            prop_assert_eq!(fitted["clipped"] == true, fitted != reply);
        }

        #[test]
        fn pages_of_a_text_add_up_to_it(word in "(?s).{1,4}", repeats in 1..12_000usize) {
            let text = word.repeat(repeats);
            let mut read = 0;
            while read < text.len() {
                let page = first_page(&text[read..]);
                prop_assert!(!page.is_empty() && size(&page) <= PAGE_BYTES + 2);
                read += page.len();
            }
        }
    }
}
