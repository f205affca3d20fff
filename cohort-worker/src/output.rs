//! Reads a program's output in bounded memory.

use std::collections::VecDeque;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: u64 = 64 << 10;

/// The end of a stream.
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    is_cut: bool,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            limit,
            is_cut: false,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(self.limit);
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// After a cut it starts with a whole word, since half of a key could no longer be masked.
    pub(crate) fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        let cut = text.trim_end().split_once(char::is_whitespace);
        let whole = cut.filter(|_| self.is_cut).map_or(&*text, |(_, rest)| rest);
        whole.trim().to_owned()
    }
}

/// Calls `each` with every line and its line break, until the stream ends or fails.
pub(crate) async fn read_lines(stream: impl AsyncRead + Unpin, mut each: impl FnMut(&[u8])) {
    let mut reader = BufReader::new(stream);
    let mut line = Vec::new();
    loop {
        let mut piece = (&mut reader).take(MAX_LINE_BYTES);
        let Ok(1..) = piece.read_until(b'\n', &mut line).await else {
            return;
        };
        each(&line);
        line.clear();
        // A flood of short lines must not keep an abort or a timer waiting.
        tokio::task::consume_budget().await;
    }
}

/// The start of `text`, cut between words, since Cohort cannot recognise and hide half a key.
#[cfg(any(feature = "acp", feature = "opencode"))]
pub(crate) fn first_words(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    format!(
        "{} …",
        &start[..start.rfind(char::is_whitespace).unwrap_or(0)]
    )
}
