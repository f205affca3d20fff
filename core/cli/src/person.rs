//! Asking the person at the terminal. Only what is typed after a question can answer it.

use std::{io, time::Duration};

use cohort_report::Line;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::io::{Interest, unix::AsyncFd};

use crate::term::Stream;

/// How often a job in the background looks whether it has the terminal again.
const BACKGROUND_POLL: Duration = Duration::from_millis(100);

/// Someone who can both see a question and answer it.
pub(crate) struct Person {
    /// Where they read.
    pub(crate) screen: Stream,
}

impl Person {
    /// The person at the terminal, unless there is none or this process is in the background.
    pub(crate) fn present(preferred: Stream) -> Option<Self> {
        let screen = [preferred, Stream::Err]
            .into_iter()
            .find(|stream| stream.is_terminal())?;
        (io::IsTerminal::is_terminal(&io::stdin()) && !is_in_background())
            .then_some(Self { screen })
    }

    /// Asks for a line of text. `None` is an empty one, or the end of input.
    pub(crate) async fn say(&self, question: &str) -> Option<String> {
        self.screen.prompt(&format!("{question}:"));
        Some(read_line().await?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Asks until the answer is one of `choices` or its first letter. `None` is the end of input.
    pub(crate) async fn choose<T: Copy>(&self, question: &str, choices: &[(&str, T)]) -> Option<T> {
        let words: Vec<_> = choices
            .iter()
            .map(|(word, _)| format!("[{}]{}", &word[..1], &word[1..]))
            .collect();
        self.screen.print(&[Line::plain("")]);
        loop {
            // Whatever was typed ahead goes, an unfinished line included.
            tcflush(io::stdin(), QueueSelector::IFlush).ok()?;
            self.screen
                .prompt(&format!("{question} {}:", words.join(", ")));
            let answer = read_line().await?.trim().to_lowercase();
            if let Some((_, choice)) = choices
                .iter()
                .find(|(word, _)| answer == *word || answer == word[..1])
            {
                return Some(*choice);
            }
        }
    }
}

fn is_in_background() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// Reads only what is ready, and past the buffer of `io::stdin`. So a question that is dropped
/// leaves neither a read nor a line behind for the next one.
#[expect(
    unsafe_code,
    reason = "no safe call waits for a terminal to be readable"
)]
async fn read_line() -> Option<String> {
    let (mut line, mut buffer) = (Vec::new(), [0; 256]);
    while !line.contains(&b'\n') {
        // SAFETY: nothing in this process closes or replaces its standard input.
        let input =
            unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }.ok()?;
        drop(input.readable().await.ok()?);
        if is_in_background() {
            // This input is the shell's.
            tokio::time::sleep(BACKGROUND_POLL).await;
            continue;
        }
        match rustix::io::read(&input, &mut buffer).ok()? {
            0 => return None,
            length => line.extend(&buffer[..length]),
        }
    }
    Some(String::from_utf8_lossy(&line).into_owned())
}
