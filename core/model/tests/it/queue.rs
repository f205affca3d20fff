//! The merge queue's search, and its wait.

use cohort_model::{Bisection, Expected, batch_window};
use proptest::prelude::*;

use crate::support::seeded;

proptest! {
    #![proptest_config(seeded(500))]

    /// A later commit may mend an earlier one, so the outcomes need not be in order.
    #[test]
    fn what_is_merged_has_passed_and_the_culprit_fails_on_top_of_it(
        passes in prop::collection::vec(any::<bool>(), 1..70),
    ) {
        let (mut search, mut runs) = (Bisection::new(passes.len()), 0);
        while let Some(length) = search.next_length() {
            search.record(length, passes[length - 1]);
            runs += 1;
        }
        prop_assert!(search.passing() == 0 || passes[search.passing() - 1]);
        match search.culprit() {
            Some(at) => prop_assert!(at == search.passing() && !passes[at]),
            None => prop_assert_eq!((search.passing(), runs), (passes.len(), 1)),
        }
        prop_assert!(runs <= 1 + passes.len().next_power_of_two().ilog2());
    }

    #[test]
    fn no_commit_waits_more_than_30_seconds_or_for_nothing(
        joined in prop::collection::vec(0..60_000_u64, 1..6),
        later in 0..20_000_u64,
    ) {
        let (oldest, now) = (*joined.iter().min().unwrap(), joined.iter().max().unwrap() + later);
        let wait = |expected| batch_window(&joined, expected, now).unwrap().as_millis() as u64;
        prop_assert_eq!(wait(Expected::Nothing), 0);
        prop_assert!(wait(Expected::Turns) <= wait(Expected::Commits));
        prop_assert!(now + wait(Expected::Commits) <= now.max(oldest + 30_000));
    }
}
