//! Sums of charges, and the caps on them.

use cohort_model::{Budget, Charge, Mode, Spend, Tier};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{run, seeded};

fn charges() -> impl Strategy<Value = Vec<Charge>> {
    let charge = |(tokens, cost): (u64, Option<f64>)| {
        let usage = json!({"inputTokens": tokens, "outputTokens": 0, "costUsd": cost});
        serde_json::from_value(json!({"role": "worker", "backend": "b", "usage": usage})).unwrap()
    };
    prop::collection::vec(
        (0..20_000_000_u64, prop::option::of(0.0..8.0)).prop_map(charge),
        1..9,
    )
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_running_total_is_the_sum_in_any_order(mut charges in charges(), later in charges()) {
        let (total, first) = (charges.iter().sum::<Spend>(), Spend::of(&charges[0]));
        charges[0] = later[0].clone();
        prop_assert_eq!(total.replacing(first, Spend::of(&later[0])), charges.iter().rev().sum());
    }

    #[test]
    fn more_spending_never_lowers_the_tier_and_the_hard_cap_stops_agents(charges in charges()) {
        let (caps, mut tier) = (run(Mode::Automatic).caps, Tier::Ok);
        for count in 1..=charges.len() {
            let spend: Spend = charges[..count].iter().sum();
            let now = Budget::new(&spend, 0, &caps).tier;
            prop_assert!(now >= tier);
            prop_assert_eq!(now == Tier::Hard, spend.exhaustion(&caps).is_some());
            prop_assert!(now == Tier::Hard || spend.known_usd() < caps.hard_cap_usd);
            tier = now;
        }
    }
}

#[test]
fn a_subscription_is_shown_at_list_price_and_limited_by_tokens() {
    let charge = |is_subscription: bool, cost: Option<f64>| -> Charge {
        let usage = json!({"inputTokens": 1_000_000, "outputTokens": 1000, "costUsd": cost});
        let charge = json!({"role": "worker", "backend": "b", "usage": usage,
            "breakdown": {"cacheReadTokens": 900_000}, "isSubscription": is_subscription});
        serde_json::from_value(charge).unwrap()
    };
    let mut caps = run(Mode::Automatic).caps;
    let covered = Spend::of(&charge(true, Some(50.0)));
    assert_eq!(covered.to_string(), "$50.00 (list price)");
    assert_eq!(
        (
            covered.limited_tokens(),
            Budget::new(&covered, 0, &caps).tier
        ),
        (191_000, Tier::Ok)
    );
    caps.max_tokens = 191_000;
    assert!(
        covered
            .exhaustion(&caps)
            .unwrap()
            .contains("budget.maxTokens")
    );

    let charges = [
        charge(true, Some(50.0)),
        charge(false, Some(2.0)),
        charge(false, None),
    ];
    let mixed: Spend = charges.iter().sum();
    assert_eq!(mixed.to_string(), "$52.00 ($2.00 billed) + unknown");
    assert_eq!(mixed.limited_tokens(), 382_000);
}
