//! From a [`Node`] to a Rust type. The type that a key wants decides what its scalar means.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, Unexpected, Visitor,
};

use super::Node;
use crate::error::{Fault, Step, excerpt};
use crate::interpolate::Variables;
use crate::suggest::hint;

/// Reads `node` as a `T`, expanding `${VAR}` in values if `variables` are given.
pub(crate) fn typed<T: DeserializeOwned>(
    node: &Node,
    variables: Option<&Variables<'_>>,
) -> Result<T, Fault> {
    T::deserialize(Reader { node, variables })
}

// Values are left out of these messages: they may be keys, or have come from variables.
impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("is out of range; expected {expected}"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value; {}", hint(variant, expected)))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key; {}", hint(field, expected)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the key `{field}` is required"))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    variables: Option<&'a Variables<'a>>,
}

impl<'a> Reader<'a> {
    fn of(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn text(self, wanted: &str) -> Result<Cow<'a, str>, Fault> {
        let text = self.node.text().ok_or_else(|| self.mismatch(wanted))?;
        match self.variables {
            Some(variables) => variables.expand(text).map(Cow::Owned),
            None => Ok(Cow::Borrowed(text)),
        }
    }

    /// A number or boolean. An error quotes the text as typed, never what a variable held.
    fn scalar<T>(self, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Fault> {
        let parsed = match self.node {
            Node::Plain(plain) => parse(&plain.value.to_string()),
            _ => parse(self.text(wanted)?.trim()),
        };
        parsed.ok_or_else(|| {
            let typed = excerpt(self.node.text().unwrap_or_default());
            Fault::new(format!("expected {wanted}, which `{typed}` is not"))
        })
    }

    fn mismatch(self, wanted: &str) -> Fault {
        let found = match self.node {
            Node::Null => "nothing",
            Node::Text(_) | Node::Plain(_) => "a single value",
            Node::List(_) => "a list",
            Node::Map(_) => "keys and values",
        };
        let advice = match (wanted, self.node) {
            (TEXT, Node::List(_) | Node::Map(_)) => {
                "; put text that has brackets or \": \" in quotes"
            }
            (MAP, Node::Text(_)) => "; write `key: value`, with a space after the colon",
            (LIST, Node::Map(_)) => "; start each item with \"- \"",
            _ => "",
        };
        Fault::new(format!("expected {wanted}, found {found}{advice}"))
    }

    fn entries(
        self,
        keep_nulls: bool,
    ) -> Result<impl de::MapAccess<'static, Error = Fault>, Fault> {
        let map = match self.node {
            Node::Map(map) => Some(map),
            Node::Null => None,
            _ => return Err(self.mismatch(MAP)),
        };
        let entries = map
            .into_iter()
            .flatten()
            .filter(move |(_, value)| keep_nulls || !value.is_null());
        Ok(Entries {
            reader: self,
            entries,
            current: None,
        })
    }

    fn items(self, keep_nulls: bool) -> Result<impl de::SeqAccess<'static, Error = Fault>, Fault> {
        let items = match self.node {
            Node::List(items) => items.as_slice(),
            Node::Map(_) => return Err(self.mismatch(LIST)),
            scalar => std::slice::from_ref(scalar),
        };
        let items = items
            .iter()
            .enumerate()
            .filter(move |(_, item)| keep_nulls || !item.is_null());
        Ok(Items {
            reader: self,
            items,
        })
    }
}

const TEXT: &str = "text";
const LIST: &str = "a list";
const MAP: &str = "keys and values";

fn number(text: &str) -> Option<f64> {
    text.replace('_', "")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// Takes `5e7` and `30.0` too.
fn whole<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let exact = text.parse::<i128>().ok();
    exact
        .or_else(|| number(text).filter(|n| n.fract() == 0.0).map(|n| n as i128))?
        .try_into()
        .ok()
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

macro_rules! scalars {
    ($visit:ident, $wanted:literal, $parse:ident: $($method:ident)+) => {$(
        fn $method<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.scalar($wanted, $parse)?)
        }
    )+};
}

impl Deserializer<'static> for Reader<'_> {
    type Error = Fault;

    scalars!(visit_bool, "true or false", boolean: deserialize_bool);
    scalars!(visit_f64, "a plain number such as 2.5", number: deserialize_f32 deserialize_f64);
    scalars!(visit_i64, "a whole number", whole:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    scalars!(visit_u64, "a whole number, 0 or more", whole:
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node {
            Node::Null => visitor.visit_unit(),
            Node::Text(_) => self.deserialize_string(visitor),
            Node::Plain(plain) => plain
                .value
                .clone()
                .deserialize_any(visitor)
                .map_err(de::Error::custom),
            Node::List(_) => visitor.visit_seq(self.items(true)?),
            Node::Map(_) => visitor.visit_map(self.entries(true)?),
        }
    }

    fn deserialize_string<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        if let Node::Plain(plain) = self.node {
            plain.read_as_text.set(true);
        }
        visitor.visit_str(&self.text(TEXT)?)
    }

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(self.items(false)?)
    }

    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_map(self.entries(false)?)
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.node {
            Node::Map(_) => visitor.visit_enum(MapAccessDeserializer::new(self.entries(true)?)),
            _ => visitor.visit_enum(StrDeserializer::new(
                &self.text(&format!("one of: {}", variants.join(", ")))?,
            )),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'static>>
        char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

struct Items<'a, I> {
    reader: Reader<'a>,
    items: I,
}

impl<'a, I: Iterator<Item = (usize, &'a Node)>> de::SeqAccess<'static> for Items<'a, I> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'static>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let Some((index, item)) = self.items.next() else {
            return Ok(None);
        };
        seed.deserialize(self.reader.of(item))
            .map(Some)
            .map_err(|fault| fault.under(Step::Index(index)))
    }
}

struct Entries<'a, I> {
    reader: Reader<'a>,
    entries: I,
    current: Option<(&'a String, &'a Node)>,
}

impl<'a, I: Iterator<Item = (&'a String, &'a Node)>> de::MapAccess<'static> for Entries<'a, I> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'static>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.current = self.entries.next();
        let Some((key, _)) = self.current else {
            return Ok(None);
        };
        seed.deserialize(Reader {
            node: &Node::Text(key.clone()),
            variables: None,
        })
        .map(Some)
        .map_err(|fault| fault.under(Step::Key(key.clone())))
    }

    fn next_value_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let (key, value) = self
            .current
            .take()
            .ok_or_else(|| Fault::new("a value was read before its key"))?;
        seed.deserialize(self.reader.of(value))
            .map_err(|fault| fault.under(Step::Key(key.clone())))
    }
}
