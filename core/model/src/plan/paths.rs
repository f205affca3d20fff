//! Sets of paths given as globs: what is in one, and whether two can share a path.
//!
//! Both questions are one search for a path that two patterns match, so they cannot disagree.

use std::{cell::Cell, ops::RangeInclusive};

const MAX_LENGTH: usize = 1024;
const MAX_ALTERNATIVES: usize = 256;
/// The most text that the patterns of one set may expand to.
const MAX_EXPANDED: usize = 1 << 20;
/// The most steps that go into telling two sets apart.
const MAX_STEPS: usize = 50_000_000;

/// Files, folders and globs, relative to the project.
///
/// `*` and `?` stay within a name, `**` spans folders, and `[a-z]` and `{a,b}` work as in a
/// shell. A bare folder holds what is in it. Brackets also match themselves, as in `app/[id]/`.
#[derive(Debug, Clone, Default)]
pub struct PathSet(Vec<Vec<Part<Name>>>);

/// A pattern that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern {pattern:?} {problem}")]
pub struct PatternError {
    pattern: String,
    problem: &'static str,
}

/// A path is a sequence of names and a name a sequence of letters; each level has its wildcard.
#[derive(Debug, Clone)]
enum Part<T> {
    One(T),
    AnyNumber,
}

type Name = Vec<Part<Letter>>;

#[derive(Debug, Clone)]
enum Letter {
    Exactly(char),
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl PathSet {
    /// Parses `patterns`.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let (mut set, mut expanded) = (Vec::new(), 0);
        for pattern in patterns {
            let refuse = |problem| PatternError {
                pattern: crate::text::head(pattern, 80),
                problem,
            };
            let plain = pattern.trim().replace('\\', "/");
            if plain.is_empty() || plain.len() > MAX_LENGTH {
                return Err(refuse("must have 1 to 1024 characters"));
            }
            if plain.starts_with(['/', '!']) || plain.split('/').any(|name| name == "..") {
                return Err(refuse(
                    "must be a path inside the project, such as src/api/**",
                ));
            }
            for choice in
                expand_braces(plain).ok_or_else(|| refuse("has more than 256 alternatives"))?
            {
                expanded += choice.len();
                if expanded > MAX_EXPANDED {
                    return Err(refuse("takes the list past 1 MiB. Name folders instead"));
                }
                set.push(parse(&choice, true));
                if choice.contains('[') {
                    set.push(parse(&choice, false));
                }
            }
        }
        Ok(Self(set))
    }

    /// Whether it was made from no pattern at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` is in the set.
    pub fn contains(&self, path: &str) -> bool {
        let exact = |name: &str| {
            Part::One(
                name.chars()
                    .map(|c| Part::One(Letter::Exactly(c)))
                    .collect(),
            )
        };
        let path: Vec<Part<Name>> = path.split('/').map(exact).collect();
        self.0
            .iter()
            .any(|pattern| paths_meet(pattern, &path, false, &Cell::new(0)))
    }

    /// Whether some path could be in both sets, on a file system that ignores case too.
    ///
    /// Sets that would take too long to tell apart count as overlapping, which is the safe answer.
    pub fn overlaps(&self, other: &Self) -> bool {
        let steps = Cell::new(0);
        self.0.iter().any(|ours| {
            other
                .0
                .iter()
                .any(|theirs| paths_meet(ours, theirs, true, &steps) || steps.get() > MAX_STEPS)
        })
    }
}

fn expand_braces(pattern: String) -> Option<Vec<String>> {
    let (mut open, mut done) = (vec![pattern], Vec::new());
    while let Some(pattern) = open.pop() {
        let innermost = pattern
            .find('}')
            .and_then(|end| Some((pattern[..end].rfind('{')?, end)));
        let Some((start, end)) = innermost else {
            done.push(pattern);
            continue;
        };
        let choices = pattern[start + 1..end].split(',');
        open.extend(
            choices.map(|choice| [&pattern[..start], choice.trim(), &pattern[end + 1..]].concat()),
        );
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

fn parse(pattern: &str, with_classes: bool) -> Vec<Part<Name>> {
    let names = || pattern.split('/').filter(|name| !matches!(*name, "" | "."));
    let part = |name| match name {
        "**" => Part::AnyNumber,
        _ => Part::One(parse_name(name, with_classes)),
    };
    let may_be_folder = pattern.ends_with('/')
        || names()
            .next_back()
            .is_none_or(|last| !last.contains(['*', '?']));
    // After `**`, a name with an extension is a file: `**/Cargo.lock` should not meet every set.
    let is_file_anywhere = pattern.contains("**")
        && !pattern.ends_with('/')
        && names()
            .next_back()
            .is_some_and(|last| last.rfind('.').is_some_and(|dot| dot > 0));
    names()
        .map(part)
        .chain((may_be_folder && !is_file_anywhere).then_some(Part::AnyNumber))
        .collect()
}

fn parse_name(mut name: &str, with_classes: bool) -> Name {
    let mut parts = Vec::new();
    while let Some(first) = name.chars().next() {
        name = &name[first.len_utf8()..];
        parts.push(match (first, name.split_once(']')) {
            ('*', _) => Part::AnyNumber,
            ('?', _) => Part::One(Letter::Class {
                negated: true,
                ranges: Vec::new(),
            }),
            ('[', Some((class, rest))) if with_classes => {
                name = rest;
                Part::One(parse_class(class))
            }
            _ => Part::One(Letter::Exactly(first)),
        });
    }
    parts
}

fn parse_class(class: &str) -> Letter {
    let negation = class.strip_prefix(['!', '^']);
    let letters: Vec<char> = negation.unwrap_or(class).chars().collect();
    let (mut rest, mut ranges) = (letters.as_slice(), Vec::new());
    loop {
        let (range, after) = match rest {
            [from, '-', to, after @ ..] => (*from..=*to, after),
            [only, after @ ..] => (*only..=*only, after),
            [] => {
                return Letter::Class {
                    negated: negation.is_some(),
                    ranges,
                };
            }
        };
        ranges.push(range);
        rest = after;
    }
}

fn paths_meet(
    ours: &[Part<Name>],
    theirs: &[Part<Name>],
    any_case: bool,
    steps: &Cell<usize>,
) -> bool {
    meet(ours, theirs, steps, |a, b| {
        meet(a, b, steps, |x, y| letters_meet(x, y, any_case))
    })
}

fn letters_meet(ours: &Letter, theirs: &Letter, any_case: bool) -> bool {
    match (ours, theirs) {
        (Letter::Exactly(a), Letter::Exactly(b)) => {
            a == b || any_case && a.to_lowercase().eq(b.to_lowercase())
        }
        (Letter::Exactly(letter), Letter::Class { negated, ranges })
        | (Letter::Class { negated, ranges }, Letter::Exactly(letter)) => {
            let fits =
                |letter: char| ranges.iter().any(|range| range.contains(&letter)) != *negated;
            fits(*letter)
                || any_case && letter.to_lowercase().chain(letter.to_uppercase()).any(fits)
        }
        (Letter::Class { .. }, Letter::Class { .. }) => true,
    }
}

/// Whether some sequence matches both patterns.
fn meet<T>(
    mut ours: &[Part<T>],
    mut theirs: &[Part<T>],
    steps: &Cell<usize>,
    fit: impl Fn(&T, &T) -> bool,
) -> bool {
    // Most pairs part ways before any wildcard, and those need no table.
    while let ([Part::One(a), our_rest @ ..], [Part::One(b), their_rest @ ..]) = (ours, theirs) {
        steps.update(|taken| taken + 1);
        if !fit(a, b) {
            return false;
        }
        (ours, theirs) = (our_rest, their_rest);
    }
    let width = theirs.len() + 1;
    let mut reached = vec![false; (ours.len() + 1) * width];
    steps.update(|taken| taken + reached.len());
    reached[0] = true;
    for cell in 0..reached.len() {
        if !reached[cell] {
            continue;
        }
        match (ours.get(cell / width), theirs.get(cell % width)) {
            (Some(Part::One(a)), Some(Part::One(b))) => reached[cell + width + 1] |= fit(a, b),
            (Some(_), Some(_)) => (reached[cell + width], reached[cell + 1]) = (true, true),
            (Some(Part::AnyNumber), None) => reached[cell + width] = true,
            (None, Some(Part::AnyNumber)) => reached[cell + 1] = true,
            _ => {}
        }
    }
    reached[reached.len() - 1]
}
