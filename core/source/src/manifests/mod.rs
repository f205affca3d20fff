//! The manifests that hold both a project's settings and its test runner's.

mod package_json;
mod setup_cfg;
mod toml;

use serde_json::{Map, Value};

use crate::{Difference, Extent, MAX_BYTES, file_name, without_bom};

#[derive(Clone, Copy)]
pub(crate) enum Manifest {
    Toml(&'static toml::Layout),
    PackageJson,
    SetupCfg,
}

/// What a manifest says, with no trace of its layout.
#[derive(Default)]
struct Settings {
    code: Map<String, Value>,
    tests: Map<String, Value>,
}

impl Manifest {
    pub(crate) fn of(path: &str) -> Option<Self> {
        match file_name(path) {
            "Cargo.toml" => Some(Self::Toml(&toml::CARGO)),
            "pyproject.toml" => Some(Self::Toml(&toml::PYPROJECT)),
            "package.json" => Some(Self::PackageJson),
            "setup.cfg" => Some(Self::SetupCfg),
            _ => None,
        }
    }

    fn read(self, text: &str) -> Option<Settings> {
        match (self, without_bom(text)) {
            _ if text.len() > MAX_BYTES => None,
            (Self::Toml(layout), text) => layout.read(text),
            (Self::PackageJson, text) => package_json::read(text),
            (Self::SetupCfg, text) => Some(setup_cfg::read(text)),
        }
    }

    pub(crate) fn graft(self, code: &str, tests: &str) -> Option<String> {
        let (own, wanted) = (self.read(code)?.tests, self.read(tests)?.tests);
        if own == wanted {
            return (!own.is_empty()).then(|| code.to_owned());
        }
        let (code, tests) = (without_bom(code), without_bom(tests));
        match self {
            Self::Toml(layout) => layout.graft(code, tests),
            Self::PackageJson => package_json::graft(code, wanted),
            Self::SetupCfg => Some(setup_cfg::graft(code, tests)),
        }
    }

    pub(crate) fn compare(self, before: &str, after: &str) -> Option<Difference> {
        let (old, new) = (self.read(before)?, self.read(after)?);
        let extent = |is_same, only_adds| match (is_same, only_adds) {
            (true, _) => Extent::Same,
            (_, true) => Extent::Added,
            _ => Extent::Altered,
        };
        let only_scripts = package_json::only_adds_scripts(&old.tests, &new.tests);
        let only_dependencies = before.is_empty() || only_adds(&old.code, &new.code, false);
        Some(Difference {
            code: extent(old.code == new.code, only_dependencies),
            tests: extent(old.tests == new.tests, only_scripts),
        })
    }
}

/// Whether `new` is `old` with more dependencies. The parsers limit how deep this goes.
fn only_adds(old: &Map<String, Value>, new: &Map<String, Value>, is_list: bool) -> bool {
    let empty = Map::new();
    old.keys().all(|key| new.contains_key(key))
        && new.iter().all(|(key, value)| {
            let lists = !is_list && key.to_lowercase().contains("dependenc");
            match (old.get(key), value) {
                (Some(old), _) if old == value => true,
                (None, _) if is_list || lists => true,
                (None, Value::Object(new)) => only_adds(&empty, new, false),
                (Some(Value::Object(old)), Value::Object(new)) if !is_list => {
                    only_adds(old, new, lists)
                }
                (Some(Value::Array(old)), Value::Array(new)) if is_list || lists => {
                    let kept = std::collections::HashSet::<_>::from_iter(new);
                    old.iter().all(|it| kept.contains(it))
                }
                _ => false,
            }
        })
}
