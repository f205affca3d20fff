//! Asking the person at the terminal.

use std::{io, thread};

use tokio::sync::oneshot;

use crate::term::{self, Stream};

/// Someone who can both see a question and answer it.
pub(crate) struct Person {
    /// Where they read.
    pub(crate) screen: Stream,
    /// A read cannot be taken back, so one that a dropped question began serves the next.
    reading: Option<oneshot::Receiver<Option<String>>>,
}

impl Person {
    /// The person at the terminal, unless there is none or this process is in the background.
    pub(crate) fn present(preferred: Stream) -> Option<Self> {
        let is_in_background = rustix::termios::tcgetpgrp(io::stdin())
            .is_ok_and(|group| group != rustix::process::getpgrp());
        let screen = [preferred, Stream::Err]
            .into_iter()
            .find(|stream| stream.is_terminal())?;
        (io::IsTerminal::is_terminal(&io::stdin()) && !is_in_background).then_some(Self {
            screen,
            reading: None,
        })
    }

    /// Asks until the answer is one of `choices` or its first letter. `None` is the end of input.
    pub(crate) async fn choose<T: Copy>(
        &mut self,
        question: &str,
        choices: &[(&str, T)],
    ) -> Option<T> {
        let words: Vec<_> = choices
            .iter()
            .map(|(word, _)| format!("[{}]{}", &word[..1], &word[1..]))
            .collect();
        self.screen.print(&[term::Line::blank()]);
        loop {
            self.screen
                .prompt(&format!("{question} {}:", words.join(", ")));
            let answer = self.read_line().await?.trim().to_lowercase();
            if let Some((_, choice)) = choices
                .iter()
                .find(|(word, _)| answer == *word || answer == word[..1])
            {
                return Some(*choice);
            }
        }
    }

    async fn read_line(&mut self) -> Option<String> {
        let reading = self.reading.get_or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            // The runtime would wait for one of its own blocking threads before it let the process
            // end.
            thread::spawn(|| sender.send(io::stdin().lines().next().and_then(Result::ok)));
            receiver
        });
        let line = reading.await;
        self.reading = None;
        line.ok()?
    }
}
