//! The end of a stream of any length.

use std::{collections::VecDeque, io};

use tokio::io::{AsyncRead, AsyncReadExt};

/// Keeps the last bytes of a stream, in bounded memory.
#[derive(Debug, Clone)]
pub struct Tail {
    /// One byte more than the limit, which tells whether the cut falls at the start of a line.
    bytes: VecDeque<u8>,
    limit: usize,
}

impl Tail {
    /// An empty tail that keeps at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            limit,
        }
    }

    /// Appends to the stream.
    pub fn push(&mut self, chunk: &[u8]) {
        let capacity = self.limit.saturating_add(1);
        let chunk = &chunk[chunk.len().saturating_sub(capacity)..];
        self.bytes
            .drain(..(self.bytes.len() + chunk.len()).saturating_sub(capacity));
        self.bytes.extend(chunk);
    }

    /// Appends all that `stream` has to give. If cancelled, it keeps what it has read.
    pub async fn read_from(&mut self, mut stream: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(64 * 1024);
        while stream.read_buf(&mut chunk).await? > 0 {
            self.push(&chunk);
            chunk.clear();
        }
        Ok(())
    }

    /// Whether the start of the stream was dropped.
    pub fn truncated(&self) -> bool {
        self.bytes.len() > self.limit
    }

    /// What is kept, as text. After a cut it starts with a whole line or, failing that, a whole
    /// word, because half of a secret could no longer be recognised and masked.
    pub fn text(&self) -> String {
        let bytes = Vec::from(self.bytes.clone());
        let content = bytes.trim_ascii_end();
        let cut = self.truncated().then(|| {
            let line = content.iter().position(|byte| *byte == b'\n');
            let boundary = line.or_else(|| content.iter().position(u8::is_ascii_whitespace));
            boundary.unwrap_or(0) + 1
        });
        String::from_utf8_lossy(&bytes[cut.unwrap_or(0)..]).into_owned()
    }
}
