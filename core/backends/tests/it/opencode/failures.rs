use super::*;

async fn failure(world: &World, response: Response) -> (BackendError, usize) {
    let text = world.script(move |_| response.clone());
    let error = world.ask(&world.session().await, &text).await.unwrap_err();
    (error, world.requests(&text).len())
}

#[test]
fn provider_errors_are_sorted_by_what_to_do() {
    shared(async |world| {
        let error = |status, message: &str| Response::http_error(status, message);
        let cases = [
            error(401, &format!("bad key {OWN_KEY}")),
            error(400, "bad request"),
            error(500, "broken").header("retry-after-ms", "10"),
            error(429, "slow down").header("retry-after-ms", "10"),
            error(429, "slow down").header("retry-after", "86400"),
            error(429, "You exceeded your current quota"),
            error(402, "pay first"),
        ];
        let outcomes = futures::future::join_all(cases.map(|it| failure(world, it))).await;
        let lines = outcomes
            .iter()
            .map(|(error, calls)| format!("{calls} {}: {error}\n", crate::observe::outcome(error)));
        insta::assert_snapshot!(lines.collect::<String>(), @r#"
        1 unusable: OpenCode is not logged in: the provider answered 401: bad key ***. Check the provider's key, or run `opencode auth login`.
        1 bad work: OpenCode failed: the provider answered 400: bad request
        6 outage: OpenCode failed: the provider answered 500: broken
        6 wait 0 h: OpenCode has reached a limit of its provider: the provider answered 429: slow down
        1 wait 24 h: OpenCode has reached a limit of its provider: slow down
        1 quota: the provider's quota is exhausted: You exceeded your current quota
        1 quota: the provider's quota is exhausted: the provider answered 402: pay first
        "#);
    });
}

#[test]
fn a_sub_agents_quota_ends_the_turn() {
    shared(async |world| {
        let refusal = Response::http_error(429, "later").header("retry-after", "3600");
        let (error, _) = failure(world, Response::sub_agent(world.steps([refusal]))).await;
        assert!(matches!(error, BackendError::Limited { .. }), "{error:?}");
    });
}

#[test]
fn replies_that_never_finish_are_cut_off() {
    shared(async |world| {
        let (error, _) = failure(world, Response::unfinished("and")).await;
        let problem = "the provider keeps ending its replies before they are finished";
        assert_eq!(error, BackendError::Infrastructure(problem.into()));
    });
}

#[test]
fn a_repeated_call_is_cut_off() {
    shared(async |world| {
        let (error, _) = failure(world, Response::write("same.txt", "same")).await;
        insta::assert_snapshot!(error, @"the agent made the same write call 50 times in a row");
    });
}

#[test]
fn an_agent_files_steps_are_a_limit() {
    shared(async |world| {
        let mut spec = world.spec(&[]);
        spec.agent = agent("---\nsteps: 2\n---\nBe quick.");
        let endless = world.script(|_| Response::shell("true"));
        let error = world
            .ask(&world.open(spec).await, &endless)
            .await
            .unwrap_err();
        insta::assert_snapshot!(error, @"the agent went past the 2 steps that its file allows");
    });
}

#[tokio::test]
async fn endless_overflow_is_cut_off() {
    let overflow = Response::http_error(400, "This model's maximum context length is 10 tokens");
    let (error, _) = failure(&World::new(Sandbox::new), overflow).await;
    insta::assert_snapshot!(error, @"the conversation overflows the model's context even after compaction");
}

#[test]
fn a_model_that_cannot_be_used_is_named() {
    shared(async |world| {
        let session = world.session().await;
        let error = world
            .probe(&session, Some("locked/small"))
            .await
            .unwrap_err();
        insta::assert_snapshot!(error, @"the provider locked has no key, because LOCKED_KEY is not set. Set LOCKED_KEY, or choose another model.");
        let error = world.probe(&session, Some("mock/typo")).await.unwrap_err();
        assert!(
            matches!(error, BackendError::Unusable { cause, .. } if cause.ends_with("mock/typo"))
        );
        let ids = world.model_ids().await;
        assert!(ids.contains(&"own/small".into()) && !ids.contains(&"locked/small".into()));
    });
}

#[test]
fn a_broken_project_config_is_named_and_spares_other_sessions() {
    shared(async |world| {
        let (good, spec) = (
            world.session().await,
            world.spec(&[("opencode.json", r#"{"model": 3}"#)]),
        );
        let error = world.backend.create_session(&spec).await.unwrap_err();
        assert!(
            matches!(&error, BackendError::Unusable { cause, .. } if cause.contains("opencode.json at `model`")),
            "{error}"
        );
        world.probe(&good, None).await.unwrap();
        write(&spec.directory, "opencode.json", "{}");
        let session = world.open(spec).await;
        world.probe(&session, None).await.unwrap();
        write(&session.spec.directory, "opencode.json", r#"{"model": 3}"#);
        let own_fault = world.probe(&session, None).await.unwrap_err();
        assert!(matches!(own_fault, BackendError::Agent(_)), "{own_fault}");
    });
}
