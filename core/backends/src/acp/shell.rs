//! Finds the commands in a line of shell, however they are chained, nested or wrapped.
//!
//! It catches what an agent would write in good faith. It cannot see into a script or a variable.

use std::{iter::Peekable, mem, str::Chars};

const MAX_DEPTH: usize = 16;
/// How many words may come before a wrapped program, or before a subcommand.
const MAX_LEADING_WORDS: usize = 16;
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "fish", "eval"];
const KEYWORDS: &[&str] = &[
    "!", "{", "if", "then", "elif", "else", "while", "until", "do",
];
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "env", "sudo", "doas", "command", "exec", "time", "timeout", "nohup", "nice", "setsid",
    "stdbuf", "xargs", "find", "npx", "bunx",
];

/// The script nests deeper than is worth following.
pub(super) struct TooDeep;

/// The words of each simple command in `script`, unquoted and starting at the program.
pub(super) fn commands(script: &str) -> Result<Vec<Vec<String>>, TooDeep> {
    let mut found = Vec::new();
    Parser::run(script, 0, &mut found)?;
    Ok(found)
}

/// The ways to read a simple command as a program and its subcommand: `env git -C . push` is
/// also `git -C . push` and `git push`.
pub(super) fn spellings(words: &[String]) -> impl Iterator<Item = String> {
    let bare = program_positions(words).flat_map(move |start| {
        let (program, args) = (file_name(&words[start]), &words[start + 1..]);
        let is_option = move |index: usize| args[index].starts_with('-');
        let options = (0..args.len().min(MAX_LEADING_WORDS))
            .take_while(move |&index| is_option(index) || index > 0 && is_option(index - 1));
        (0..=options.count()).map(move |skipped| {
            args[skipped..]
                .iter()
                .fold(program.to_owned(), |line, word| line + " " + word)
        })
    });
    [words.join(" ")].into_iter().chain(bare)
}

fn program_positions(words: &[String]) -> std::ops::Range<usize> {
    let wraps = words
        .first()
        .is_some_and(|first| WRAPPERS.contains(&file_name(first)));
    0..words.len().min(if wraps { MAX_LEADING_WORDS } else { 1 })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

struct Parser<'a> {
    chars: Peekable<Chars<'a>>,
    found: &'a mut Vec<Vec<String>>,
}

/// The line being read.
#[derive(Default)]
struct Line {
    words: Vec<String>,
    /// The words that end its here-documents.
    delimiters: Vec<String>,
    runs_a_shell: bool,
}

impl Parser<'_> {
    fn run(script: &str, depth: usize, found: &mut Vec<Vec<String>>) -> Result<(), TooDeep> {
        let chars = script.chars().peekable();
        Parser { chars, found }.list(None, depth)
    }

    fn list(&mut self, closer: Option<char>, depth: usize) -> Result<(), TooDeep> {
        if depth > MAX_DEPTH {
            return Err(TooDeep);
        }
        let mut line = Line::default();
        while let Some(&next) = self.chars.peek() {
            if Some(next) == closer {
                self.chars.next();
                break;
            }
            match next {
                '#' => while self.chars.next_if(|c| *c != '\n').is_some() {},
                '<' | '>' => self.redirection(&mut line, closer, depth)?,
                ';' | '&' | '|' | '(' | ')' | '\n' => {
                    self.chars.next();
                    self.end_command(&mut line, depth)?;
                    match next {
                        '(' => self.list(Some(')'), depth + 1)?,
                        '\n' => self.here_documents(mem::take(&mut line), depth)?,
                        _ => {}
                    }
                }
                _ if next.is_whitespace() => drop(self.chars.next()),
                _ => {
                    let word = self.word(closer, depth)?;
                    let redirected = matches!(self.chars.peek(), Some('<' | '>'));
                    let is_descriptor = redirected && word.parse::<u8>().is_ok();
                    let is_prefix = line.words.is_empty()
                        && (is_assignment(&word) || KEYWORDS.contains(&&*word));
                    if !(word.is_empty() || is_descriptor || is_prefix) {
                        line.words.push(word);
                    }
                }
            }
        }
        self.end_command(&mut line, depth)
    }

    fn end_command(&mut self, line: &mut Line, depth: usize) -> Result<(), TooDeep> {
        let words = mem::take(&mut line.words);
        if let Some(shell) =
            program_positions(&words).find(|&at| SHELLS.contains(&file_name(&words[at])))
        {
            line.runs_a_shell = true;
            let script = words[shell + 1..]
                .iter()
                .filter(|word| !word.starts_with('-'));
            let separator = if words[shell] == "eval" { " " } else { "\n" };
            let script = Vec::from_iter(script.map(String::as_str)).join(separator);
            Parser::run(&script, depth + 1, self.found)?;
        }
        if !words.is_empty() {
            self.found.push(words);
        }
        Ok(())
    }

    fn redirection(
        &mut self,
        line: &mut Line,
        closer: Option<char>,
        depth: usize,
    ) -> Result<(), TooDeep> {
        let operator = String::from_iter(std::iter::from_fn(|| {
            self.chars.next_if(|c| "<>&|-".contains(*c))
        }));
        while self.chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
        let target = self.word(closer, depth)?;
        match operator.as_str() {
            "<<" | "<<-" => line.delimiters.push(target),
            "<<<" => line.words.push(target),
            _ => {}
        }
        Ok(())
    }

    /// A here-document is text, unless a shell reads it. One that never ends was no document, as
    /// in `$((1 << 2))`.
    fn here_documents(&mut self, line: Line, depth: usize) -> Result<(), TooDeep> {
        for delimiter in line.delimiters {
            let (mut body, mut ended) = (String::new(), false);
            while !ended && self.chars.peek().is_some() {
                let text = String::from_iter(self.chars.by_ref().take_while(|c| *c != '\n'));
                ended = text.trim() == delimiter;
                body.extend([&text, "\n"]);
            }
            if line.runs_a_shell || !ended {
                Parser::run(&body, depth + 1, self.found)?;
            }
        }
        Ok(())
    }

    fn word(&mut self, closer: Option<char>, depth: usize) -> Result<String, TooDeep> {
        let (mut word, mut quoted) = (String::new(), false);
        let ends = |c: char| c.is_whitespace() || ";&|()<>".contains(c) || Some(c) == closer;
        while let Some(c) = self.chars.next_if(|c| quoted || !ends(*c)) {
            match c {
                '"' => quoted = !quoted,
                '\'' if !quoted => word.extend(self.chars.by_ref().take_while(|c| *c != '\'')),
                '\\' => word.extend(self.chars.next().filter(|c| *c != '\n')),
                '`' => self.list(Some('`'), depth + 1)?,
                '$' if self.chars.next_if_eq(&'(').is_some() => self.list(Some(')'), depth + 1)?,
                _ => word.push(c),
            }
        }
        Ok(word)
    }
}
