//! The top-level modules of the engine import one another in one direction only.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use cohort_testkit::repository;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path such as `crate::a::B`, or a module's place below the root.
type Segments = Vec<String>;
/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_modules_of_the_engine_import_each_other() {
    let imports = imports(&sources(&repository().join("core/engine/src"), &[]));
    assert!(imports.values().any(|others| !others.is_empty()));
    assert_eq!(cycle(&imports), None, "{imports:#?}");
}

#[test]
fn a_cycle_is_found_however_its_imports_are_spelled() {
    let cycle_with = |inner: &str| {
        let files = [
            ("", "mod a; mod b; mod c; pub use a::{deep::Old as A};"),
            ("a", "use crate::{Unknown, b::{self, B}};"),
            ("b", "fn f(x: super::c::C) {}"),
            ("c", ""),
            ("c inner", inner),
        ];
        let file = |(place, text): (&str, &str)| {
            let place = place.split_whitespace().map(str::to_owned);
            (place.collect(), text.to_owned())
        };
        cycle(&imports(&files.map(file)))
    };
    for inner in [
        "use crate::a;",
        "use crate::A;",
        "use super::super::{A};",
        "fn f() { format!(\"{}\", crate::a::name()); }",
        "mod nested { use super::super::super::a::*; }",
    ] {
        assert_eq!(cycle_with(inner).unwrap(), "a -> b -> c -> a", "{inner}");
    }
    for inner in ["use super::a;", "/// [`crate::a`]\nfn f() {}"] {
        assert_eq!(cycle_with(inner), None, "{inner}");
    }
}

/// Each Rust file below `folder`, with the place of its module.
fn sources(folder: &Path, place: &[String]) -> Vec<(Segments, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let place = match name.as_str() {
            "lib" | "mod" => place.to_vec(),
            _ => [place, &[name]].concat(),
        };
        if path.is_dir() {
            found.extend(sources(&path, &place));
        } else if path.extension().is_some_and(|it| it == "rs") {
            found.push((place, fs::read_to_string(path).unwrap()));
        }
    }
    found
}

fn imports(files: &[(Segments, String)]) -> Imports {
    let named = |(place, text): &(Segments, String)| {
        let mut found = Vec::new();
        collect_paths(text.parse().unwrap(), &[], place, &mut found);
        found
    };
    let (roots, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.0.is_empty());
    // A name at the root stands for a module, or for the module that it is re-exported from.
    let mut owners = BTreeMap::from_iter(files.iter().map(|it| (it.0[0].clone(), it.0[0].clone())));
    for path in roots.into_iter().flat_map(named) {
        if let Some(owner) = owners.get(&path[0]).cloned() {
            let name = path.last().unwrap().clone();
            assert_ne!(name, "*", "re-export the items of {owner} by name");
            owners.entry(name).or_insert(owner);
        }
    }
    let mut imports = Imports::new();
    for file in files {
        let module = &file.0[0];
        let paths = named(file);
        assert!(paths.iter().all(|it| it[0] != "*"), "{module} imports all");
        let others = paths.iter().filter_map(|path| owners.get(&path[0]));
        let others = others.filter(|other| *other != module).cloned();
        imports.entry(module.clone()).or_default().extend(others);
    }
    imports
}

/// Adds every path in `tokens` to `found`, as seen from the crate's root. Tokens, unlike a syntax
/// tree, include the arguments of macros. `prefix` is what stands before a `use`'s braces.
fn collect_paths(
    tokens: TokenStream,
    prefix: &[String],
    place: &[String],
    found: &mut Vec<Segments>,
) {
    let (mut path, mut before) = (Segments::new(), [String::new(), String::new()]);
    for token in tokens {
        let text = match &token {
            TokenTree::Group(_) => String::new(),
            token => token.to_string(),
        };
        let goes_on = before == [":", ":"] || before[1] == "as";
        if !goes_on && text != ":" && text != "as" {
            found.extend(from_root(&std::mem::take(&mut path), place));
        }
        match token {
            TokenTree::Group(group)
                if before[0] == "mod" && group.delimiter() == Delimiter::Brace =>
            {
                collect_paths(group.stream(), &[], &[place, &before[1..]].concat(), found);
            }
            TokenTree::Group(group) => {
                collect_paths(group.stream(), &std::mem::take(&mut path), place, found);
            }
            _ if text == ":" || text == "as" => {}
            _ if goes_on => path.push(text.clone()),
            TokenTree::Ident(_) => path = [prefix, std::slice::from_ref(&text)].concat(),
            _ => {}
        }
        before = [std::mem::take(&mut before[1]), text];
    }
    found.extend(from_root(&path, place));
}

fn from_root(path: &[String], place: &[String]) -> Option<Segments> {
    let ups = path.iter().take_while(|it| *it == "super").count();
    let whole = match path.first()?.as_str() {
        "crate" => path[1..].to_vec(),
        "self" => [place, &path[1..]].concat(),
        _ => [&place[..place.len().checked_sub(ups)?], &path[ups..]].concat(),
    };
    (!whole.is_empty()).then_some(whole)
}

/// One of the shortest cycles, as `a -> b -> a`.
fn cycle(imports: &Imports) -> Option<String> {
    let mut trails = Vec::from_iter(imports.keys().map(|module| vec![module.as_str()]));
    let mut reached = BTreeSet::new();
    while !trails.is_empty() {
        for trail in std::mem::take(&mut trails) {
            for next in &imports[*trail.last()?] {
                let longer = [&trail[..], &[next.as_str()]].concat();
                if next == trail[0] {
                    return Some(longer.join(" -> "));
                }
                if reached.insert((trail[0], next)) {
                    trails.push(longer);
                }
            }
        }
    }
    None
}
