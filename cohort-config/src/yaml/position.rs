//! Finds lines. The parser tells positions only in errors, so these raise one at the right place.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::without_bom;
use crate::error::Step;

/// The line of the key at `path`, or of the nearest thing above it that the text spells out.
pub(crate) fn line_of(text: &str, path: &[Step]) -> Option<usize> {
    if path.is_empty() {
        return None;
    }
    let error = Seek(path)
        .deserialize(serde_yaml::Deserializer::from_str(without_bom(text)))
        .err()?;
    // Any other error is the parser's own, on JSON that is not YAML, and says nothing of the key.
    error
        .location()
        .filter(|_| error.to_string().contains(SOUGHT))
        .map(|location| location.line())
}

const SOUGHT: &str = "the sought key";

struct Seek<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SOUGHT)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            (0..*index).try_for_each(|_| list.next_element::<IgnoredAny>().map(drop))?;
            list.next_element_seed(Seek(rest))?;
        }
        Err(de::Error::custom(SOUGHT))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if let [Step::Key(sought), rest @ ..] = self.0 {
            let stop = |key: &str| (key == sought && rest.is_empty()).then(|| SOUGHT.to_owned());
            while let Some(key) = entries.next_key_seed(CheckedKey(stop))? {
                if key == *sought {
                    entries.next_value_seed(Seek(rest))?;
                } else {
                    entries.next_value::<IgnoredAny>()?;
                }
            }
        }
        Err(de::Error::custom(SOUGHT))
    }
}

/// Reads a key, and fails on that key's own line if the function objects to it.
pub(super) struct CheckedKey<F>(pub(super) F);

impl<'de, F: FnOnce(&str) -> Option<String>> DeserializeSeed<'de> for CheckedKey<F> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<F: FnOnce(&str) -> Option<String>> Visitor<'_> for CheckedKey<F> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key; put text that has brackets in quotes")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        self.0(key).map_or_else(|| Ok(key.to_owned()), |objection| Err(E::custom(objection)))
    }
}
