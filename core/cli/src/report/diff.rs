//! A diff as HTML, with reviewers' findings at their lines.
//!
//! A file's element has its `data-path`. A row has its `data-line` in the new file and its
//! `data-old-line` in the old one, if it is in them.

use std::collections::BTreeMap;

use cohort_git::FileDiff;
use cohort_report::{Audience, text::counted};
use cohort_review::{Finding, Review};
use maud::{Markup, html};

use super::tasks::finding;

/// How much text the files of a diff share.
pub(crate) const MOST_BYTES: usize = 400_000;
/// How many rows the long files share. Rows, not bytes, are what makes a browser slow.
const MOST_ROWS: usize = 10_000;
const SHORT_FILE_ROWS: usize = 100;
/// A diff of more files than this starts with each of them folded.
const MOST_OPEN: usize = 20;
/// A file of more rows than this starts folded.
const MOST_OPEN_ROWS: usize = 500;

/// The part of a file's diff that is shown.
struct File<'a> {
    diff: &'a FileDiff,
    rows: Vec<Row<'a>>,
    /// The line of the new file from which changes are missing.
    cut_at: Option<usize>,
}

struct Row<'a> {
    class: &'static str,
    /// Its number in the old file.
    old_line: Option<usize>,
    /// Its number in the new file.
    line: Option<usize>,
    text: &'a str,
}

/// Findings by file and row. Those on no line that is shown are under `None`.
type Placed<'a> = BTreeMap<Option<(usize, usize)>, Vec<(&'a Review, &'a Finding)>>;

/// `reviews` must be of the commit that the diff leads to.
pub(crate) fn diff(diffs: &cohort_engine::Result<Vec<FileDiff>>, reviews: &[&Review]) -> Markup {
    let diffs = match diffs {
        Ok(diffs) => diffs,
        Err(error) => {
            let why = Audience::Page.explain(error, error.hint());
            return html! { p.notice.prose { "The diff cannot be shown: " (why) } };
        }
    };
    let is_long = |diff: &&FileDiff| diff.text.lines().nth(SHORT_FILE_ROWS).is_some();
    let share = MOST_ROWS / diffs.iter().filter(is_long).count().max(1);
    let files = Vec::from_iter(
        diffs
            .iter()
            .map(|it| File::new(it, share.max(SHORT_FILE_ROWS))),
    );
    let mut placed = Placed::new();
    for review in reviews {
        for found in review.opinion.findings() {
            placed
                .entry(place(&files, found))
                .or_default()
                .push((review, found));
        }
    }
    let total = |of: fn(&FileDiff) -> usize| diffs.iter().map(of).sum();
    let cut = files.iter().filter(|file| file.cut_at.is_some()).count();
    html! {
        @if files.is_empty() { p.quiet { "No change yet." } } @else {
            p.totals { (counted(files.len(), "file")) (counts(total(|it| it.added), total(|it| it.removed))) }
        }
        @if let Some(notice) = cut_notice(cut) { p.notice { (notice) } }
        @for (review, found) in placed.get(&None).into_iter().flatten() { (finding(review, found)) }
        @for (index, File { diff, rows, cut_at }) in files.iter().enumerate() {
            @let has_findings =
                placed.range(Some((index, 0))..Some((index + 1, 0))).next().is_some();
            @let is_small = files.len() <= MOST_OPEN && rows.len() <= MOST_OPEN_ROWS;
            details.file data-key=(diff.path) data-path=(diff.path) open[is_small || has_findings] {
                summary {
                    code { (diff.path) } (counts(diff.added, diff.removed))
                    " " span.quiet { (remarks(diff)) }
                    @if cut_at.is_some() { " " span.badge.held { "cut short" } }
                }
                table.diff { tbody { @for (at, row) in rows.iter().enumerate() {
                    tr.(row.class) data-line=[row.line] data-old-line=[row.old_line] {
                        td { @if let Some(line) = row.line { (line) } } td { (row.text) }
                    }
                    @for (review, found) in placed.get(&Some((index, at))).into_iter().flatten() {
                        tr.remark { td {} td { (finding(review, found)) } }
                    }
                } } }
                @if let Some(line) = cut_at { p.notice { (cut_place(*line)) } }
            }
        }
    }
}

/// What stands above a diff of which `cut` files are cut short.
pub(crate) fn cut_notice(cut: usize) -> Option<String> {
    let files = counted(cut, "file");
    (cut > 0).then(|| format!(
        "Too large to show whole: {files}. Every file is listed, with its full counts. `cohort diff > FILE` writes all of it."
    ))
}

/// What stands where a file is cut short.
pub(crate) fn cut_place(line: usize) -> String {
    format!("The changes from line {line} on are not shown.")
}

/// What happened to a file apart from its lines.
pub(crate) fn remarks(file: &FileDiff) -> String {
    let mode = match (&file.old_mode, &file.new_mode) {
        (None, Some(mode)) if mode == "100644" => Some("new".to_owned()),
        (None, Some(mode)) => Some(format!("new, with mode {mode}")),
        (_, None) => Some("deleted".to_owned()),
        (Some(old), Some(new)) => (old != new).then(|| format!("mode {old} → {new}")),
    };
    let renamed = file
        .old_path
        .iter()
        .map(|old| format!("renamed from {old}"));
    let binary = file.binary.then(|| "binary".to_owned());
    Vec::from_iter(renamed.chain(mode).chain(binary)).join(", ")
}

fn counts(added: usize, removed: usize) -> Markup {
    html! { " " b.done { "+" (added) } " " b.failed { "−" (removed) } }
}

fn place(files: &[File], finding: &Finding) -> Option<(usize, usize)> {
    let (path, line) = (
        finding.file.as_deref()?.trim_start_matches("./"),
        finding.line? as usize,
    );
    // A reviewer names files from the project's folder, which may be below the repository's root.
    let below = format!("/{path}");
    let exact = files.iter().position(|file| file.diff.path == path);
    let file = exact.or_else(|| {
        files
            .iter()
            .position(|file| file.diff.path.ends_with(&below))
    })?;
    let row = files[file]
        .rows
        .iter()
        .position(|row| row.line == Some(line))?;
    Some((file, row))
}

impl<'a> File<'a> {
    fn new(diff: &'a FileDiff, most_rows: usize) -> Self {
        let (mut texts, mut rows) = (diff.text.split_terminator('\n'), Vec::new());
        let (mut old, mut new) = (0, 0);
        for text in texts.by_ref().take(most_rows) {
            let (class, is_in_old, is_in_new) = match text.as_bytes().first() {
                Some(b'+') => ("added", false, true),
                Some(b'-') => ("removed", true, false),
                Some(b' ') => ("kept", true, true),
                _ => ("hunk", false, false),
            };
            if text.starts_with("@@") {
                (old, new) = (hunk_start(text, '-'), hunk_start(text, '+'));
            }
            let (old_line, line) = (is_in_old.then_some(old), is_in_new.then_some(new));
            (old, new) = (old + usize::from(is_in_old), new + usize::from(is_in_new));
            rows.push(Row {
                class,
                old_line,
                line,
                text,
            });
        }
        let cut_at = texts.next().map(|_| new.max(1)).or(diff.cut_at);
        Self { diff, rows, cut_at }
    }
}

/// The number after `sign` in a heading such as `@@ -7,3 +9,3 @@`.
fn hunk_start(heading: &str, sign: char) -> usize {
    let range = heading
        .split_once(sign)
        .and_then(|(_, rest)| rest.split([',', ' ']).next());
    range.and_then(|start| start.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use cohort_review::Severity;

    use super::*;

    fn changed() -> FileDiff {
        let text = "@@ -7,3 +9,3 @@ a + b\n kept\n--- rule\n+++ b/other\n last\n\\ No newline\n";
        FileDiff {
            path: "app/a b.md".to_owned(),
            text: text.to_owned(),
            ..FileDiff::default()
        }
    }

    #[test]
    fn each_row_has_its_numbers_and_a_cut_says_where_it_is() {
        let diff = changed();
        let file = File::new(&diff, 4);
        let numbers = Vec::from_iter(file.rows.iter().map(|row| (row.old_line, row.line)));
        assert_eq!(
            numbers,
            [
                (None, None),
                (Some(7), Some(9)),
                (Some(8), None),
                (None, Some(10))
            ]
        );
        assert_eq!((file.cut_at, File::new(&diff, 6).cut_at), (Some(11), None));
    }

    #[test]
    fn a_finding_goes_to_its_line_of_the_new_file() {
        let diff = changed();
        let files = [File::new(&diff, MOST_ROWS)];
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
