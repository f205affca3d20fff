//! Turning Ctrl-C, SIGTERM and SIGHUP into a pause.

use std::{future, io, mem::MaybeUninit, process, ptr};

use cohort_engine::{Engine, RunId};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
};

use crate::{error::Exit, term};

/// Tells whether the process has been asked to stop.
#[derive(Clone)]
pub(super) struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// From now on a signal pauses the run, and a Ctrl-C after that ends the process.
    pub(super) fn pausing(engine: &Engine, id: &RunId) -> io::Result<Self> {
        let mut ctrl_c = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let hangup = (!is_under_nohup())
            .then(|| signal(SignalKind::hangup()))
            .transpose()?;
        let (engine, id, (sender, receiver)) = (engine.clone(), id.clone(), watch::channel(false));
        tokio::spawn(async move {
            tokio::select! {
                _ = ctrl_c.recv() => {}
                _ = terminate.recv() => {}
                _ = arrival(hangup) => {}
            }
            sender.send_replace(true);
            if let Err(error) = engine.pause(&id) {
                term::err(format_args!("error: cannot pause: {error}"));
            }
            ctrl_c.recv().await;
            process::exit(Exit::Waiting as i32);
        });
        Ok(Self(receiver))
    }

    pub(super) fn has_come(&self) -> bool {
        *self.0.borrow()
    }

    pub(super) async fn comes(&mut self) {
        let _ = self.0.wait_for(|has_come| *has_come).await;
    }
}

async fn arrival(signal: Option<Signal>) -> Option<()> {
    match signal {
        Some(mut signal) => signal.recv().await,
        None => future::pending().await,
    }
}

#[expect(unsafe_code, reason = "no safe call reads how a signal is handled")]
fn is_under_nohup() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, and all zeroes are a valid one.
    unsafe {
        libc::sigaction(libc::SIGHUP, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
