//! A diff in which no file can crowd out or hide another.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;

use crate::error::Result;
use crate::parse::{self, ABSENT};
use crate::{Repo, TreeId};

/// How much of a file's diff is looked at to tell whether it is binary.
const SAMPLE_BYTES: usize = 8 << 10;

/// These are text whatever they hold, since compilers accept any bytes in a comment.
const SOURCE_ENDINGS: &str = "bash c cc cjs cpp cs cts go h hpp java js jsx kt lua mjs mts php pl \
    py rb rs sh swift ts tsx";

/// What happened to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileDiff {
    /// Relative to the repository's root.
    pub path: String,
    /// Its path before, if it was renamed.
    pub old_path: Option<String>,
    /// Git's mode for it before, such as `100644`. `None` if it is new.
    pub old_mode: Option<String>,
    /// Its mode now. `None` if it is deleted.
    pub new_mode: Option<String>,
    /// The lines added in the whole file, even if `text` is cut. Zero if it is binary.
    pub added: usize,
    /// The lines removed, counted in the same way.
    pub removed: usize,
    /// Whether its content is binary. Attributes have no say in that.
    pub binary: bool,
    /// Its hunks, in whole lines. A NUL byte reads `␀`.
    pub text: String,
    /// If `text` is cut, the line of the new file from which changes are missing.
    pub cut_at: Option<usize>,
}

impl Repo {
    /// Each file that differs between two trees, with about `max_bytes` of text for them all.
    ///
    /// The files that do not fit share the room in proportion to the `weight` of their paths, and
    /// what a small one leaves goes to the others. With no room, this is a diffstat.
    pub async fn file_diffs(
        &self,
        from: &TreeId,
        to: &TreeId,
        max_bytes: usize,
        weight: impl Fn(&str) -> usize + Send,
    ) -> Result<Vec<FileDiff>> {
        let options = ["--raw", "-z", "--patch", "--text", "--find-renames"];
        let git = self.diff_tree(from.as_str(), to.as_str(), &options);
        let read = git.stream(|stdout| read(BufReader::new(stdout), max_bytes, weight));
        read.await?.success()
    }
}

type Reader = BufReader<ChildStdout>;

/// A file whose diff is being read.
#[derive(Default)]
struct Draft {
    diff: FileDiff,
    weight: usize,
    /// Git shows a file that changes its type as a deletion and an addition.
    sections: usize,
    /// The size of its hunks, of which `kept` is the beginning.
    size: usize,
    kept: Vec<u8>,
}

async fn read(
    mut reader: Reader,
    max_bytes: usize,
    weight: impl Fn(&str) -> usize,
) -> io::Result<Vec<FileDiff>> {
    let mut drafts = Vec::new();
    while let Some(mut draft) = read_record(&mut reader).await? {
        draft.weight = weight(&draft.diff.path).max(1);
        drafts.push(draft);
    }
    let (mut line, mut held, mut level) = (Vec::new(), 0, max_bytes);
    read_line(&mut reader, &mut line, 0).await?;
    for index in 0..drafts.len() {
        let draft = &mut drafts[index];
        let room = level.saturating_mul(draft.weight).min(max_bytes);
        for _ in 0..draft.sections {
            read_section(&mut reader, draft, room.max(SAMPLE_BYTES)).await?;
        }
        if is_binary(draft) {
            (draft.diff.binary, draft.diff.added, draft.diff.removed) = (true, 0, 0);
            draft.size = 0;
        }
        draft.keep(room);
        held += draft.kept.len();
        if held / 2 > max_bytes {
            (level, held) = share_out(&mut drafts[..=index], max_bytes);
        }
    }
    share_out(&mut drafts, max_bytes);
    Ok(drafts.into_iter().map(Draft::finish).collect())
}

/// One record of the listing that comes before the patch.
async fn read_record(reader: &mut Reader) -> io::Result<Option<Draft>> {
    let mut field = async || {
        let mut bytes = Vec::new();
        reader.read_until(0, &mut bytes).await?;
        bytes.pop();
        io::Result::Ok(parse::text(&bytes))
    };
    let record = field().await?;
    let fields = Vec::from_iter(record.trim_start_matches(':').split(' '));
    let [old_mode, new_mode, _, _, status] = fields[..] else {
        return Ok(None);
    };
    let old_path = match status.starts_with('R') {
        true => Some(field().await?),
        false => None,
    };
    let mode = |mode: &str| (mode != ABSENT).then(|| mode.to_owned());
    Ok(Some(Draft {
        diff: FileDiff {
            path: field().await?,
            old_path,
            old_mode: mode(old_mode),
            new_mode: mode(new_mode),
            ..FileDiff::default()
        },
        sections: if status == "T" { 2 } else { 1 },
        ..Draft::default()
    }))
}

/// Reads from after one `diff --git` line to after the next.
async fn read_section(reader: &mut Reader, draft: &mut Draft, room: usize) -> io::Result<()> {
    let (mut line, mut in_hunks) = (Vec::new(), false);
    loop {
        let mut size = read_line(reader, &mut line, room).await?;
        if size == 0 || line.starts_with(b"diff --git ") {
            return Ok(());
        }
        match line[0] {
            b'@' => {
                // The heading that git adds is a line cut at any point, even in the middle of a key.
                let end = line.windows(3).position(|it| it == b" @@");
                line.truncate(end.unwrap_or_default());
                line.extend(b" @@\n");
                (size, in_hunks) = (line.len(), true);
            }
            _ if !in_hunks => continue,
            b'+' => draft.diff.added += 1,
            b'-' => draft.diff.removed += 1,
            _ => {}
        }
        draft.size += size;
        line.truncate(room - draft.kept.len());
        draft.kept.extend(&line);
    }
}

/// Reads a line of any length, keeps its first `limit` bytes and gives its whole size.
async fn read_line(reader: &mut Reader, line: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let mut size = 0;
    line.clear();
    loop {
        let read = reader.take(64 << 10).read_until(b'\n', line).await?;
        let has_ended = read == 0 || line.ends_with(b"\n");
        size += read;
        line.truncate(limit);
        if has_ended {
            return Ok(size);
        }
    }
}

/// Binary content has a NUL, and is unreadable in a tenth of its bytes and half of its lines.
fn is_binary(draft: &Draft) -> bool {
    let ending = draft.diff.path.rsplit_once('.').map(|it| it.1);
    if !draft.kept.contains(&0) || SOURCE_ENDINGS.split(' ').any(|it| Some(it) == ending) {
        return false;
    }
    let sample = parse::text(&draft.kept[..draft.kept.len().min(SAMPLE_BYTES)]);
    let (mut letters, mut odd_letters, mut lines, mut odd_lines) = (0, 0, 0, 0);
    for line in sample.lines().filter(|it| !it.starts_with(['@', '\\'])) {
        // A NUL after a letter is how UTF-16 looks.
        let pairs = line.chars().zip(line.chars().skip(1));
        let odd = pairs.filter(|&(before, letter)| match letter {
            '\0' => before.is_control(),
            '\t' | '\r' | '\x1b' => false,
            _ => letter.is_control() || letter == char::REPLACEMENT_CHARACTER,
        });
        let odd = odd.count();
        (letters, odd_letters) = (letters + line.chars().count(), odd_letters + odd);
        (lines, odd_lines) = (lines + 1, odd_lines + usize::from(odd > 0));
    }
    odd_letters * 10 > letters && odd_lines * 2 >= lines
}

/// Cuts each file to its share. Gives the bytes for each unit of weight, and those still held.
fn share_out(drafts: &mut [Draft], max_bytes: usize) -> (usize, usize) {
    let share = |draft: &Draft, level: usize| level.saturating_mul(draft.weight).min(draft.size);
    let (mut level, mut highest) = (0, max_bytes);
    while level < highest {
        let middle = level + (highest - level).div_ceil(2);
        match drafts.iter().map(|it| share(it, middle)).sum::<usize>() <= max_bytes {
            true => level = middle,
            false => highest = middle - 1,
        }
    }
    drafts.iter_mut().for_each(|it| it.keep(share(it, level)));
    (level, drafts.iter().map(|it| it.kept.len()).sum())
}

impl Draft {
    fn keep(&mut self, bytes: usize) {
        self.kept.truncate(bytes.min(self.size));
        self.kept.shrink_to_fit();
    }

    fn finish(self) -> FileDiff {
        let whole_lines = self.kept.iter().rposition(|it| *it == b'\n');
        let kept = &self.kept[..whole_lines.map_or(0, |at| at + 1)];
        let text = parse::text(kept).replace('\0', "␀");
        FileDiff {
            cut_at: (kept.len() < self.size).then(|| next_line(&text)),
            text,
            ..self.diff
        }
    }
}

/// The line of the new file that follows `hunks`.
fn next_line(hunks: &str) -> usize {
    let next = hunks
        .lines()
        .fold(1, |next, line| match line.strip_prefix("@@") {
            Some(ranges) => (ranges.split_once('+'))
                .and_then(|it| it.1.split([',', ' ']).next()?.parse().ok())
                .unwrap_or(next),
            None => next + usize::from(line.starts_with([' ', '+'])),
        });
    next.max(1)
}
