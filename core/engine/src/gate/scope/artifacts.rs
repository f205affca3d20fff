//! Files that do not belong in a repository: huge, installed and compiled ones.

use std::collections::{BTreeSet, HashSet};

use cohort_git::{FileHead, Repo, TreeId};
use cohort_model::{Card, LARGEST_FILE_MB};

use crate::error::Result;

const LARGEST_FILE: u64 = LARGEST_FILE_MB * 1_000_000;

/// Folders that only tools fill.
const FOLDERS: [&str; 3] = ["node_modules", "__pycache__", "site-packages"];
/// Files that mark the folder they are in as a virtual environment, or as Cargo's or another cache.
const MARKERS: [&str; 3] = ["pyvenv.cfg", ".rustc_info.json", "CACHEDIR.TAG"];

#[derive(Default)]
pub(super) struct Artifacts {
    /// Each with its size.
    pub(super) huge: Vec<String>,
    /// Folders, which end in `/`, and files with their kind.
    pub(super) built: Vec<String>,
}

/// What `to` adds to `base`, unless `card` names it or `base` has its like in the same place.
pub(super) async fn find(
    repo: &Repo,
    card: &Card,
    base: &TreeId,
    to: &TreeId,
) -> Result<Artifacts> {
    let files = repo.changed_file_heads(base, to).await?;
    let marked = files.iter().map(|it| split(&it.path));
    let marked = marked.filter(|(_, name)| MARKERS.contains(name));
    let marked = HashSet::from_iter(marked.map(|(folder, _)| folder));
    let named = HashSet::<_>::from_iter(card.file_ownership.iter().map(|pattern| {
        let path = pattern.trim_start_matches("./").trim_end_matches("/**");
        format!("{}{}", repo.prefix(), path.trim_end_matches('/'))
    }));
    let is_named = |path: &str| named.contains(path.trim_end_matches('/'));

    let (mut huge, mut compiled, mut installed) = (Vec::new(), Vec::new(), BTreeSet::new());
    for file in files.iter().filter(|it| !is_named(&it.path)) {
        huge.extend((file.size > LARGEST_FILE).then_some(file));
        match tool_folder(&file.path, &marked) {
            Some(top) if folders(&file.path).any(|it| it.len() >= top.len() && is_named(it)) => {}
            Some(top) => _ = installed.insert(top),
            None => compiled.extend(kind(file).map(|kind| (file, kind))),
        }
    }
    if huge.is_empty() && compiled.is_empty() && installed.is_empty() {
        return Ok(Artifacts::default());
    }

    let places = HashSet::<_>::from_iter(compiled.iter().map(|it| split(&it.0.path).0));
    let neighbours = repo.file_heads(base, |path| {
        folders(path).for_each(|folder| _ = installed.remove(folder));
        places.contains(split(path).0)
    });
    let neighbours = neighbours.await?;
    let usual = neighbours.iter().map(|it| (split(&it.path).0, kind(it)));
    let usual = HashSet::<_>::from_iter(usual);
    compiled.retain(|(file, kind)| !usual.contains(&(split(&file.path).0, Some(kind))));

    if !huge.is_empty() {
        // A file that was already huge may change or move.
        let mut replaced = repo.changed_file_heads(to, base).await?;
        replaced.retain(|it| it.size > LARGEST_FILE);
        huge.retain(|new| {
            !replaced
                .iter()
                .any(|old| old.path == new.path || old.id == new.id)
        });
    }
    let size = |it: &FileHead| format!("{} ({} MB)", it.path, it.size.div_ceil(1_000_000));
    let compiled = (compiled.iter()).map(|(file, kind)| format!("{} ({kind})", file.path));
    Ok(Artifacts {
        huge: huge.into_iter().map(size).collect(),
        built: (installed.into_iter().map(str::to_owned))
            .chain(compiled)
            .collect(),
    })
}

/// A path's folder, with the `/` after it, and its name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |at| at + 1))
}

/// The folders above a path, outermost first, each with the `/` after it.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

fn tool_folder<'a>(path: &'a str, marked: &HashSet<&str>) -> Option<&'a str> {
    folders(path)
        .find(|it| marked.contains(it) || FOLDERS.contains(&split(it.trim_end_matches('/')).1))
}

fn kind(file: &FileHead) -> Option<&'static str> {
    let ending = split(&file.path).1.rsplit_once('.').map(|it| it.1);
    Some(match (ending, &file.start[..]) {
        (Some("pyc" | "pyo"), _) => "Python bytecode",
        (Some("class"), _) => "a class file",
        (Some("o" | "rlib"), _) | (Some("a" | "lib"), [b'!', b'<', b'a', b'r', b'c', b'h', ..]) => {
            "an object file"
        }
        // The type of an ELF file is at 16, in either byte order, and that of a Mach-O file at 12.
        (_, elf @ [0x7f, b'E', b'L', b'F', ..]) => match elf.get(16..18) {
            Some([4, 0] | [0, 4]) => "a core dump",
            _ => "native code",
        },
        (_, mach @ [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]) => match mach.get(12) {
            Some(4) => "a core dump",
            _ => "native code",
        },
        (_, [0xca, 0xfe, 0xba, 0xbe, ..]) => "native code",
        (_, [b'M', b'Z', rest @ ..]) if rest.contains(&0) => "native code",
        _ => return None,
    })
}
