//! Running programs, with a time limit.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Output, Stdio},
    sync::mpsc::channel,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{patience, wait_until};

/// How a command ended.
#[derive(Debug, Clone)]
pub struct Ran {
    /// Its exit code, or -1 after a signal.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// Runs `command` to its end, as [`output`] does.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = output(command);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Panics, showing the output, unless the exit code was `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Its standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs `command` to its end and captures both streams. After [`patience`] it is killed, and this
/// panics with what it has printed.
#[track_caller]
pub fn output(command: &mut Command) -> Output {
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = piped.spawn().expect("a program that can be started");
    let (pid, (sender, ended)) = (Pid::from_child(&child), channel());
    thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = ended.recv_timeout(patience()) else {
        let _ = kill_process(pid, Signal::KILL);
        // A process that it started may hold the pipes open.
        let printed = ended.recv_timeout(Duration::from_secs(1));
        let (program, args) = (command.get_program(), command.get_args());
        panic!("gave up waiting for: {program:?} {args:?}\n{printed:?}");
    };
    output.expect("a child's output")
}

/// A process that is killed when this is dropped.
pub struct Background(pub Child);

impl Background {
    /// Starts `command` with no signal ignored. Under `nohup` or after a shell's `&` it would
    /// inherit ignored ones, and never see those that a test sends.
    #[expect(unsafe_code, reason = "signals are reset between fork and exec")]
    pub fn start(command: &mut Command) -> Self {
        // SAFETY: `signal` is async-signal-safe, and the hook neither allocates nor locks.
        unsafe {
            command.pre_exec(|| {
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            });
        }
        Self(command.spawn().expect("a program that can be started"))
    }

    /// Waits for its end, and gives its exit code. There is none after a signal.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        let mut status = None;
        wait_until("a process to end", || {
            status = self.0.try_wait().expect("a child process");
            status.is_some()
        });
        status?.code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
