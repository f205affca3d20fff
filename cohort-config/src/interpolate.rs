use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::error::Fault;

/// Environment variables, by name.
pub type Env = BTreeMap<String, String>;

/// Expands `${VAR}`, `${VAR:-default}` and `$${VAR}`, and remembers which variables it read.
pub(crate) struct Variables<'a> {
    env: &'a Env,
    used: RefCell<BTreeSet<String>>,
}

impl<'a> Variables<'a> {
    pub(crate) fn new(env: &'a Env) -> Self {
        Self {
            env,
            used: RefCell::default(),
        }
    }

    pub(crate) fn into_used(self) -> BTreeSet<String> {
        self.used.into_inner()
    }

    /// What a variable holds is never expanded again.
    pub(crate) fn expand(&self, template: &str) -> Result<String, Fault> {
        let mut expanded = String::new();
        // Nothing after the last brace is a placeholder, and leaving it out keeps the search
        // linear.
        let (mut rest, tail) = template.split_at(template.rfind('}').map_or(0, |at| at + 1));
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            rest = after;
            if before.ends_with('$') {
                expanded.push('{');
            } else if let Some(found) = Placeholder::parse(after) {
                expanded.push_str(self.value(&found)?);
                rest = found.rest;
            } else {
                expanded.push_str("${");
            }
        }
        Ok(expanded + rest + &tail.replace("$${", "${"))
    }

    fn value<'t>(&'t self, placeholder: &Placeholder<'t>) -> Result<&'t str, Fault> {
        let Placeholder { name, default, .. } = *placeholder;
        if default.is_some_and(|default| default.contains("${")) {
            return Err(Fault::new(format!(
                "the default of ${{{name}}} holds another variable, which is not supported; \
                 for the shell to expand it, write $${{{name}:-...}} and double the inner $ too"
            )));
        }
        match (self.env.get(name), default) {
            (Some(value), _) if !value.is_empty() => {
                self.used.borrow_mut().insert(name.to_owned());
                Ok(value)
            }
            (_, Some(default)) => Ok(default),
            (Some(_), None) => Ok(""),
            (None, None) => Err(Fault::new(format!(
                "the variable {name} is not set. Export it, or give a default: ${{{name}:-value}}. \
                 An MCP host may withhold variables: set it in the host's `env` for this server. \
                 For a shell variable in a command, write $${{{name}}} or ${name}"
            ))),
        }
    }
}

struct Placeholder<'a> {
    name: &'a str,
    default: Option<&'a str>,
    rest: &'a str,
}

impl<'a> Placeholder<'a> {
    /// Reads what follows a `${`.
    fn parse(text: &'a str) -> Option<Self> {
        let (name, after) = text.split_at(text.find(|c| !is_name_char(c))?);
        // Before the search for the brace, which would otherwise be repeated for every `${:-`.
        if !is_variable_name(name) {
            return None;
        }
        let (default, rest) = match after.strip_prefix(":-") {
            Some(after) => after
                .split_once('}')
                .map(|(default, rest)| (Some(default), rest))?,
            None => (None, after.strip_prefix('}')?),
        };
        Some(Self {
            name,
            default,
            rest,
        })
    }
}

pub(crate) fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
