//! `cohort` on a real terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use cohort_testkit::{Background, wait_until};
use regex::Regex;
use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{LocalModes, OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize},
};

pub(super) const ROWS: u16 = 12;
pub(super) const COLUMNS: u16 = 80;

pub(super) struct Terminal {
    child: Background,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// How much of the output has been waited for.
    seen: usize,
}

impl Terminal {
    /// Starts `command` in the foreground of a new terminal.
    #[expect(
        unsafe_code,
        reason = "a child takes its terminal between fork and exec"
    )]
    pub(super) fn start(mut command: Command) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(
            std::ffi::OsStr::from_bytes(name.as_bytes()),
            flags,
            Mode::empty(),
        )
        .unwrap();
        tcsetwinsize(
            &device,
            Winsize {
                ws_row: ROWS,
                ws_col: COLUMNS,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        // Otherwise Ctrl-C throws away output that the reader has not come to yet.
        let mut modes = tcgetattr(&device).unwrap();
        modes.local_modes |= LocalModes::NOFLSH;
        tcsetattr(&device, OptionalActions::Now, &modes).unwrap();
        let end = || device.try_clone().unwrap();
        command
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end());
        // SAFETY: the hook makes two system calls, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        let child = Background::start(&mut command);
        let (keyboard, output) = (File::from(master), Arc::new(Mutex::new(Vec::new())));
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), output.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            child,
            keyboard,
            output,
            reader,
            seen: 0,
        }
    }

    /// Waits for `text` to be printed after whatever was last waited for.
    pub(super) fn expect(&mut self, text: &str) -> &mut Self {
        wait_until(text, || {
            let has_ended = self.reader.is_finished();
            let output = self.output.lock().unwrap();
            let found = output[self.seen..]
                .windows(text.len())
                .position(|window| window == text.as_bytes());
            assert!(
                found.is_some() || !has_ended,
                "no {text:?} in:\n{}",
                String::from_utf8_lossy(&output)
            );
            found
                .inspect(|start| self.seen += start + text.len())
                .is_some()
        });
        self
    }

    pub(super) fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Presses keys, and waits for the echo of the first, which shows that the terminal has them.
    pub(super) fn type_ahead(&mut self, keys: &str) -> &mut Self {
        self.seen = self.output.lock().unwrap().len();
        self.press(keys).expect(&keys[..1])
    }

    /// Waits for a question that ends in `ending`, and answers it.
    pub(super) fn answer(&mut self, ending: &str, answer: &str) -> &mut Self {
        self.expect(ending)
            .expect(" ")
            .press(&format!("{answer}\n"))
    }

    /// Waits for the command to exit with `code`, and gives every byte that it printed.
    #[track_caller]
    pub(super) fn finish(mut self, code: i32) -> String {
        wait_until("the command's end", || self.reader.is_finished());
        let output = String::from_utf8_lossy(&self.output.lock().unwrap()).replace("\r\n", "\n");
        assert_eq!(self.child.wait(), Some(code), "{output}");
        output
    }
}

/// The live lines of each frame in `output`.
pub(super) fn frames(output: &str) -> Vec<Vec<String>> {
    let frame = Regex::new(r"\r\x1b\[J([^\r]*)\r\x1b\[(\d+)A").unwrap();
    let live = |found: regex::Captures| {
        let lines: Vec<_> = without_colour(&found[1])
            .split('\n')
            .map(str::to_owned)
            .collect();
        lines[lines.len() - found[2].parse::<usize>().unwrap()..].to_vec()
    };
    frame.captures_iter(output).map(live).collect()
}

/// What stays on the screen of `output`.
pub(super) fn lasting(output: &str) -> String {
    let keep = |part: &str| match Regex::new(r"\r\x1b\[(\d+)A").unwrap().captures(part) {
        Some(up) => {
            let lines: Vec<_> = part[..up.get(0).unwrap().start()].split('\n').collect();
            lines[..lines.len() - up[1].parse::<usize>().unwrap()].join("\n")
        }
        None => part.to_owned(),
    };
    without_colour(
        &output
            .replace("^C", "")
            .split("\r\x1b[J")
            .map(keep)
            .collect::<String>(),
    )
}

pub(super) fn without_colour(text: &str) -> String {
    Regex::new(r"\x1b\[\d+m")
        .unwrap()
        .replace_all(text, "")
        .into_owned()
}
