//! A unified diff as HTML, with reviewers' findings at their lines.

use std::collections::BTreeMap;

use cohort_git::Patch;
use cohort_report::Audience;
use cohort_review::{Finding, Review};
use maud::{Markup, html};

use super::tasks::finding;

/// How much of a diff is shown.
pub(crate) const MOST_BYTES: usize = 400_000;
/// A diff of more files than this starts with each of them folded.
const MOST_OPEN: usize = 20;

#[derive(Debug, Default)]
struct File<'a> {
    path: &'a str,
    rows: Vec<Row<'a>>,
}

#[derive(Debug)]
struct Row<'a> {
    class: &'static str,
    /// Its number in the new file.
    line: Option<u32>,
    text: &'a str,
}

/// Findings by file and row. Those on no line that is shown are under `None`.
type Placed<'a> = BTreeMap<Option<(usize, usize)>, Vec<(&'a Review, &'a Finding)>>;

/// `reviews` must be of the commit that the patch leads to.
pub(crate) fn diff(patch: &cohort_engine::Result<Patch>, reviews: &[&Review]) -> Markup {
    let patch = match patch {
        Ok(patch) => patch,
        Err(error) => {
            let why = Audience::Page.explain(error, error.hint());
            return html! { p.notice.prose { "The diff cannot be shown: " (why) } };
        }
    };
    let files = parse(&patch.text);
    let mut placed = Placed::new();
    for review in reviews {
        for found in review.opinion.findings() {
            placed
                .entry(place(&files, found))
                .or_default()
                .push((review, found));
        }
    }
    html! {
        @if files.is_empty() { p.quiet { "No change yet." } }
        @for (review, found) in placed.get(&None).into_iter().flatten() { (finding(review, found)) }
        @for (index, file) in files.iter().enumerate() {
            @let lines = |class| file.rows.iter().filter(|row| row.class == class).count();
            @let has_findings =
                placed.range(Some((index, 0))..Some((index + 1, 0))).next().is_some();
            details.file data-key=(file.path) open[files.len() <= MOST_OPEN || has_findings] {
                summary {
                    code { (file.path) }
                    " " b.done { "+" (lines("added")) } " " b.failed { "−" (lines("removed")) }
                }
                table.diff { tbody { @for (at, row) in file.rows.iter().enumerate() {
                    tr.(row.class) {
                        td { @if let Some(line) = row.line { (line) } } td { (row.text) }
                    }
                    @for (review, found) in placed.get(&Some((index, at))).into_iter().flatten() {
                        tr.remark { td {} td { (finding(review, found)) } }
                    }
                } } }
            }
        }
        @if patch.truncated {
            p.notice { "The diff is cut short here. " code { "cohort diff" } " prints all of it." }
        }
    }
}

fn place(files: &[File], finding: &Finding) -> Option<(usize, usize)> {
    let (path, line) = (
        finding.file.as_deref()?.trim_start_matches("./"),
        finding.line?,
    );
    // A reviewer names files from the project's folder, which may be below the repository's root.
    let below = format!("/{path}");
    let exact = files.iter().position(|file| file.path == path);
    let file = exact.or_else(|| files.iter().position(|file| file.path.ends_with(&below)))?;
    let row = files[file]
        .rows
        .iter()
        .position(|row| row.line == Some(line))?;
    Some((file, row))
}

fn parse(patch: &str) -> Vec<File<'_>> {
    let (mut files, mut next_line) = (Vec::<File>::new(), None::<u32>);
    for text in patch.split_terminator('\n') {
        if let Some(paths) = text.strip_prefix("diff --git ") {
            let path = paths.rsplit_once(" b/").map_or(paths, |(_, new)| new);
            files.push(File {
                path,
                ..File::default()
            });
            next_line = None;
            continue;
        }
        let Some(file) = files.last_mut() else {
            continue;
        };
        let (class, is_in_new) = match (text.as_bytes().first(), next_line) {
            (Some(b'@'), _) => {
                let new = text
                    .split_once('+')
                    .and_then(|(_, new)| new.split([',', ' ']).next());
                next_line = new.and_then(|start| start.parse().ok());
                ("hunk", false)
            }
            (Some(b'+'), None) => {
                file.path = text.strip_prefix("+++ b/").map_or(file.path, str::trim_end);
                continue;
            }
            (Some(b'-' | b'i'), None) => continue,
            (Some(b'+'), _) => ("added", true),
            (Some(b'-'), _) => ("removed", false),
            (Some(b' '), _) => ("kept", true),
            _ => ("hunk", false),
        };
        let line = next_line.filter(|_| is_in_new);
        next_line = line.map(|line| line.saturating_add(1)).or(next_line);
        file.rows.push(Row { class, line, text });
    }
    files
}

#[cfg(test)]
mod tests {
    use cohort_review::Severity;

    use super::*;

    const PATCH: &str = "diff --git a/app/a b.md b/app/a b.md\nindex 1..2 100644\n\
        --- a/app/a b.md\t\n+++ b/app/a b.md\t\n\
        @@ -7,3 +9,3 @@ a + b\n kept\n--- rule\n\
        +++ b/other\n last\n\\ No newline at end of file\n";

    #[test]
    fn a_finding_goes_to_its_line_of_the_new_file() {
        let files = parse(PATCH);
        let text_at = |file: &str, line| {
            let (file, line, note) = (Some(file.to_owned()), Some(line), String::new());
            let finding = Finding {
                severity: Severity::Nit,
                file,
                line,
                note,
            };
            place(&files, &finding).map(|(file, row)| files[file].rows[row].text)
        };
        assert_eq!(text_at("app/a b.md", 10), Some("+++ b/other"));
        assert_eq!(text_at("./a b.md", 11), Some(" last"));
        assert_eq!(text_at("a b.md", 12), None);
        assert_eq!(text_at("other", 10), None);
    }
}
