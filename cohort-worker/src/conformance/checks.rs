//! One function for each guarantee.

use std::{fs, time::Duration};

use tokio::time::sleep;

use super::rig::{Outcome, PORT, Rig, expect_content, require};
use crate::{BackendError, Session, SessionStatus};

pub(super) async fn starts_once_and_answers(rig: &mut Rig<'_>) -> Outcome {
    let _may_fail = rig.backend.ping(&rig.host).await;
    require(rig.launcher.launches() == 0, "`ping` started a process")?;
    rig.backend.ensure_server(&rig.host).await?;
    let launches = rig.launcher.launches();
    rig.backend.ensure_server(&rig.host).await?;
    rig.backend.ping(&rig.host).await?;
    require(
        rig.launcher.launches() == launches,
        "`ensure_server` or `ping` started a process although the backend was ready",
    )?;
    let models = rig.backend.models(&rig.host).await?;
    let model = match rig.subject.model() {
        Some(model) => Some(model),
        None => rig.backend.default_model(&rig.host).await?,
    };
    let Some((models, model)) = models.zip(model) else {
        return Ok(());
    };
    let listed = models.iter().any(|listed| listed.id == model);
    require(listed, format!("`models` does not list {model}"))
}

pub(super) async fn session_ids_differ(rig: &mut Rig<'_>) -> Outcome {
    let first = rig.open().await?;
    let second = rig.open_in(first.spec.directory.clone()).await?;
    require(first.id != second.id, "two sessions have the same id")?;
    let status = rig.backend.session_status(&first).await?;
    require(status == SessionStatus::Idle, "a new session is busy")?;
    let usage = rig.backend.usage(&first).await?;
    rig.backend.release(&first).await;
    rig.backend.release(&second).await;
    let unused = usage.tokens() == 0 && usage.cost_usd.is_none_or(|cost| cost == 0.0);
    require(unused, format!("a new session has used {usage:?}"))
}

pub(super) async fn replies_and_writes(rig: &mut Rig<'_>) -> Outcome {
    let mut session = rig.open().await?;
    rig.expect_write(&mut session, "first.txt").await?;
    rig.expect_reply(&mut session).await?;
    rig.backend.release(&session).await;
    Ok(())
}

pub(super) async fn abort_without_a_turn_does_nothing(rig: &mut Rig<'_>) -> Outcome {
    let mut session = rig.open().await?;
    for _ in 0..2 {
        rig.backend.abort(&session).await?;
        rig.expect_reply(&mut session).await?;
    }
    rig.backend.release(&session).await;
    Ok(())
}

/// The first abort comes as early as it can, and the second after another session's whole turn.
pub(super) async fn abort_ends_only_its_own_turn(rig: &mut Rig<'_>) -> Outcome {
    let (mut session, mut other) = (rig.open().await?, rig.open().await?);
    let mut bystander = rig.open().await?;
    hang_then_abort(rig, &mut session, async { Ok(()) }).await?;
    let meanwhile = hang_then_abort(rig, &mut session, rig.expect_reply(&mut other));
    hang_then_abort(rig, &mut bystander, meanwhile).await?;
    rig.expect_reply(&mut session).await?;
    for session in [session, other, bystander] {
        rig.backend.release(&session).await;
    }
    Ok(())
}

async fn hang_then_abort(
    rig: &Rig<'_>,
    session: &mut Session,
    meanwhile: impl Future<Output = Outcome>,
) -> Outcome {
    let handle = session.clone();
    let before_abort = async {
        while rig.backend.session_status(&handle).await? != SessionStatus::Busy {
            sleep(Duration::from_millis(5)).await;
        }
        rig.backend.usage(&handle).await?;
        meanwhile.await
    };
    let mut turn = Box::pin(rig.turn(session, rig.subject.hang()));
    tokio::select! {
        early = &mut turn => return Err(format!("a turn that should hang gave {:?}", early?).into()),
        ready = before_abort => ready?,
    }
    let (outcome, aborted) = tokio::join!(turn, async {
        rig.backend.abort(&handle).await?;
        rig.backend.abort(&handle).await
    });
    aborted?;
    let outcome = outcome?;
    let problem = format!("an aborted turn gave {outcome:?}");
    require(outcome == Err(BackendError::Aborted), problem)
}

pub(super) async fn commands_get_the_environment_and_end_with_the_turn(
    rig: &mut Rig<'_>,
) -> Outcome {
    let Some(prompt) = rig.subject.run("sh background.sh") else {
        return Ok(());
    };
    let mut session = rig.open().await?;
    let script = "echo $COHORT_PORT > port.txt\n\
        (while [ -e background.sh ]; do : > alive; sleep 0.1; done) >/dev/null 2>&1 &\n\
        until [ -e alive ]; do sleep 0.1; done\n";
    fs::write(session.spec.directory.join("background.sh"), script)?;
    rig.turn(&mut session, prompt).await??;
    expect_content(&session, "port.txt", PORT)?;
    let alive = session.spec.directory.join("alive");
    fs::remove_file(&alive)?;
    sleep(Duration::from_millis(500)).await;
    require(!alive.exists(), "a background job outlived its turn")?;
    rig.backend.release(&session).await;
    Ok(())
}

pub(super) async fn continues_after_release(rig: &mut Rig<'_>) -> Outcome {
    let mut first = rig.open().await?;
    rig.expect_reply(&mut first).await?;
    rig.backend.release(&first).await;
    let mut second = rig.open_in(first.spec.directory.clone()).await?;
    rig.expect_write(&mut second, "second.txt").await?;
    rig.backend.release(&second).await;
    rig.expect_write(&mut first, "first.txt").await?;
    rig.backend.release(&first).await;
    Ok(())
}

pub(super) async fn replaces_a_dead_server(rig: &mut Rig<'_>) -> Outcome {
    let mut session = rig.open().await?;
    rig.expect_reply(&mut session).await?;
    rig.launcher.stop_all().await;
    rig.backend.ensure_server(&rig.host).await?;
    rig.backend.ping(&rig.host).await?;
    rig.expect_reply_or_unknown(&mut session).await
}

pub(super) async fn continues_in_a_new_process(rig: &mut Rig<'_>) -> Outcome {
    let mut session = rig.open().await?;
    rig.expect_write(&mut session, "before.txt").await?;
    shutdown_stops_processes(rig).await?;
    rig.backend.ensure_server(&rig.host).await?;
    rig.backend.ping(&rig.host).await?;
    rig.backend.shutdown().await;
    rig.backend = rig.subject.backend();
    let fresh = rig.open().await?;
    require(fresh.id != session.id, "a new process repeats a session id")?;
    rig.expect_reply_or_unknown(&mut session).await
}

pub(super) async fn shutdown_stops_processes(rig: &mut Rig<'_>) -> Outcome {
    rig.backend.shutdown().await;
    let ended = rig.launcher.all_end_within(Duration::from_secs(10)).await;
    require(ended, "a process outlived `shutdown`")
}
