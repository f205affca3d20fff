use std::time::Duration;

use cohort_testkit::eventually;
use cohort_worker::{SessionId, SessionStatus, conformance};
use futures::future::join_all;

use super::*;

impl conformance::Subject for World {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(backend(&self.model))
    }

    fn host(&self) -> Host {
        self.host.clone()
    }

    fn reply(&self, text: &str) -> String {
        self.steps([Response::say(text)])
    }

    fn write(&self, file: &str, text: &str) -> String {
        self.steps([Response::write(file, text)])
    }

    fn hang(&self) -> String {
        self.steps([Response::hang()])
    }

    fn run(&self, command: &str) -> Option<String> {
        Some(self.steps([Response::shell(command)]))
    }
}

#[tokio::test]
async fn passes_the_kit() {
    conformance::check(&World::new(Sandbox::new)).await.unwrap();
}

#[test]
fn eight_sessions_at_once_keep_their_own_variables_and_personas() {
    shared(async |world| {
        let one = async |n: u32| {
            let mut spec = world.spec(&[]);
            spec.agent = agent(&format!("You are number {n}."));
            let session = world.open(spec).await;
            let mut prompt = prompt(world.steps([Response::shell("printf %s \"$SEAT\" > seat")]));
            let seat = format!("it's $HOME {n}");
            prompt.env.insert("SEAT".into(), seat.clone());
            assert_eq!(world.run(&session, &prompt).await.0.unwrap(), "Done.");
            assert_eq!(read(&session, "seat"), Some(seat));
            let system = world.last_request(&prompt.text).system;
            assert!(system.contains(&format!("You are number {n}.")));
        };
        join_all((0..8).map(one)).await;
    });
}

#[test]
fn sub_agents_count_as_steps_and_cost() {
    shared(async |world| {
        let session = world.session().await;
        let helper = world.steps([Response::write("a.txt", "a")]);
        let prompt = prompt(world.steps([Response::sub_agent(helper)]));
        let (reply, events) = world.run(&session, &prompt).await;
        assert_eq!(reply.unwrap(), "Done.");
        assert_eq!(events.iter().filter(|it| **it == Event::Step).count(), 4);
        assert!(
            events.contains(&Event::Tool("write a.txt".into())),
            "{events:?}"
        );
        assert!(events.contains(&Event::Message("Done.".into())));
        let totals = events.iter().filter(|it| matches!(it, Event::Usage(_)));
        // Totals come as the turn goes, and two steps that end together may share one.
        assert!((2..=4).contains(&totals.count()), "{events:?}");
        let usage = world.backend.usage(&session).await.unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens), (400, 40));
        assert!((usage.cost_usd.unwrap() - 0.0018).abs() < 1e-9);
    });
}

#[test]
fn no_price_is_not_free() {
    shared(async |world| {
        let models = world.backend.models(&world.host).await.unwrap().unwrap();
        for (id, cost) in [("mock/free", Some(0.0)), ("mock/unpriced", None)] {
            let session = world.session().await;
            world.probe(&session, Some(id)).await.unwrap();
            let usage = world.backend.usage(&session).await.unwrap();
            assert_eq!((usage.tokens(), usage.cost_usd), (110, cost));
            let listed = models.iter().find(|model| model.id == id).unwrap();
            assert_eq!(listed.price.map(|price| price.input), cost);
        }
    });
}

#[test]
fn an_abort_at_any_moment_holds() {
    shared(async |world| {
        let session = world.session().await;
        let hang = world.steps([Response::hang()]);
        for delay in [0, 60, 150, 300, 600] {
            let (reply, ()) = tokio::join!(world.ask(&session, &hang), async {
                while world.backend.session_status(&session).await != Ok(SessionStatus::Busy) {
                    tokio::task::yield_now().await;
                }
                tokio::time::sleep(Duration::from_millis(delay)).await;
                world.backend.abort(&session).await.unwrap();
            });
            assert_eq!(reply, Err(BackendError::Aborted));
        }
        world.probe(&session, None).await.unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_whose_caller_leaves_ends_with_its_detached_children() {
    shared(async |world| {
        let session = world.session().await;
        let detach =
            "setsid sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 600' >/dev/null 2>&1 &";
        let text = world.steps([Response::shell(format!("{detach} sleep 600"))]);
        tokio::select! {
            reply = world.ask(&session, &text) => panic!("{reply:?}"),
            () = eventually("the child", || read(&session, "pid").is_some()) => {}
        }
        let child = Path::new("/proc").join(read(&session, "pid").unwrap().trim());
        eventually("the child's end", || !child.exists()).await;
        world.probe(&session, None).await.unwrap();
    });
}

#[test]
fn a_lost_or_moved_session_is_unknown() {
    shared(async |world| {
        let session = world.session().await;
        let (mut lost, mut moved) = (session.clone(), session);
        lost.id = SessionId::new("ses_gone");
        moved.spec.directory = world.workspace(&[]);
        for session in [lost, moved] {
            let outcome = world.probe(&session, None).await;
            assert_eq!(outcome.unwrap_err(), BackendError::UnknownSession);
        }
    });
}

#[tokio::test]
async fn a_session_outlives_a_server_killed_in_its_turn() {
    let world = World::new(Sandbox::new);
    let session = world.session().await;
    let fatal = world.steps([Response::write("a", "a"), Response::shell("kill -9 $PPID")]);
    let outcome = world.ask(&session, &fatal).await;
    assert!(
        matches!(outcome, Err(BackendError::Infrastructure(_))),
        "{outcome:?}"
    );
    let successor = backend(&world.model);
    let again = prompt(world.steps([]));
    support::run(&successor, &session, &again).await.0.unwrap();
    assert!(
        world
            .last_request(&again.text)
            .user_messages
            .contains(&fatal)
    );
    assert!(successor.usage(&session).await.unwrap().input_tokens >= 200);
}
