use cohort_config::{Candidate, Config, Cost, Job, best_free_model};

fn models(text: &str) -> Config {
    crate::load(&[("models.yaml", text)], &[]).unwrap()
}

fn route(
    config: &Config,
    job: Job<'_>,
    backend: Option<&str>,
    model: Option<&str>,
    past_soft_cap: bool,
) -> String {
    let route = config.route(job, backend, model, past_soft_cap);
    format!("{} {}", route.backend, serde_json::json!(route.model))
        .replace(['"', '{', '}'], "")
        .replace("named:", "")
}

const MIXED: &str = "routing:\n  default: p/big\n  docs: auto:free\n  planner: ${UNSET:-}\n  reviewer: {backend: codex}\n\
                     \x20 reviewer.style: mini\n  reviewer.security: {backend: claude, model: opus}\nsmall_model: p/small";

#[test]
fn the_most_specific_key_wins() {
    let config = models(MIXED);
    let routed = |job| route(&config, job, None, None, false);
    assert_eq!(routed(Job::Task(Some("unlisted"))), "opencode p/big");
    assert_eq!(routed(Job::Task(Some("docs"))), "opencode autoFree");
    assert_eq!(routed(Job::Planner), "opencode p/big");
    assert_eq!(routed(Job::Reviewer("style")), "codex mini");
    assert_eq!(routed(Job::Reviewer("security")), "claude opus");
}

#[test]
fn a_model_never_reaches_a_backend_that_it_was_not_written_for() {
    let config = models(MIXED);
    assert_eq!(
        route(&config, Job::Reviewer("testing"), None, None, false),
        "codex agentDefault"
    );
    assert_eq!(
        route(&config, Job::Task(None), Some("codex"), None, true),
        "codex agentDefault"
    );
    assert_eq!(
        route(&config, Job::Reviewer("style"), None, None, true),
        "opencode p/small"
    );
    assert_eq!(
        route(
            &config,
            Job::Reviewer("style"),
            Some("opencode"),
            None,
            false
        ),
        "opencode p/big"
    );
}

#[test]
fn the_downgrade_yields_to_an_explicit_model_and_follows_its_key() {
    assert_eq!(
        route(
            &models(MIXED),
            Job::Reviewer("style"),
            None,
            Some("mine"),
            true
        ),
        "codex mine"
    );
    let past_cap = |key: &str| {
        route(
            &models(&format!("{MIXED}\ndowngrade_on_soft_cap: '{key}'")),
            Job::Task(None),
            None,
            None,
            true,
        )
    };
    assert_eq!(
        ["", "routing.docs", "reviewer.security"].map(past_cap),
        ["opencode p/big", "opencode autoFree", "claude opus"]
    );
}

#[test]
fn the_best_free_model_is_known_to_be_free_and_calls_tools() {
    let free = |id: &str, year: u32, context| Candidate {
        id: id.into(),
        price: Some(Cost::new(0.0, 0.0)),
        calls_tools: true,
        release_date: Some(format!("{year}-01-01")),
        context_tokens: Some(context),
    };
    let candidates = [
        Candidate {
            price: None,
            ..free("unpriced", 2030, 9)
        },
        Candidate {
            price: Some(Cost::new(0.0, 1.0)),
            ..free("paid", 2030, 9)
        },
        Candidate {
            calls_tools: false,
            ..free("chat", 2030, 9)
        },
        free("old", 2020, 9),
        free("a-narrow", 2025, 1),
        free("b", 2025, 2),
        free("c", 2025, 2),
    ];
    assert_eq!(best_free_model(&candidates).unwrap().id, "b");
    assert_eq!(best_free_model(&candidates[..3]), None);
}
