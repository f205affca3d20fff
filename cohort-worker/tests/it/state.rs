use cohort_worker::{Failure, StateName, WorkerState};
use proptest::prelude::*;

use crate::support::seeded;

fn states() -> Vec<WorkerState<u8>> {
    use WorkerState::*;
    let failure = || Failure::logic("no");
    vec![
        Created,
        WorktreeProvisioning,
        WorktreeReady,
        SessionStarting,
        Running,
        Completed,
        Failed(failure()),
        Timeout(failure()),
        Aborted(failure()),
        Orphaned,
        Verifying,
        Verified(1),
        VerificationFailed(failure()),
        Merged(2),
        Discarded,
    ]
}

/// The states that `from` can get to in one or more moves.
fn reachable(from: StateName) -> Vec<StateName> {
    let (mut found, mut pending) = (Vec::new(), vec![from]);
    while let Some(state) = pending.pop() {
        for next in states().iter().map(WorkerState::name) {
            if state.can_become(next) && !found.contains(&next) {
                found.push(next);
                pending.push(next);
            }
        }
    }
    found
}

#[test]
fn every_state_is_reachable_and_none_is_stuck() {
    assert_eq!(reachable(StateName::Created).len(), states().len() - 1);
    for name in states().iter().map(WorkerState::name) {
        let last = matches!(name, StateName::Merged | StateName::Discarded);
        assert_eq!(reachable(name).contains(&StateName::Discarded), !last);
        assert_eq!(
            reachable(name).contains(&StateName::Merged),
            !name.has_ended()
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_checked_work_merges_and_an_ended_worker_stays_ended(
        moves in prop::collection::vec(prop::sample::select(states()), 0..200),
        may_give_up: bool,
    ) {
        let mut state = WorkerState::Created;
        let mut path = vec![state.name()];
        let wanted = |next: &WorkerState<u8>| {
            may_give_up || !next.name().has_ended() || next.name() == StateName::Merged
        };
        for next in moves.into_iter().filter(wanted) {
            let before = state.clone();
            if state.advance(next.clone()).is_err() {
                prop_assert_eq!(&state, &before);
                continue;
            }
            prop_assert_eq!(&state, &next);
            prop_assert!(!before.name().has_ended() || state == WorkerState::Discarded);
            if state.name() == StateName::Merged {
                prop_assert!(path.ends_with(&[StateName::Verifying, StateName::Verified]));
            }
            path.push(state.name());
            let stored = serde_json::to_string(&state).unwrap();
            prop_assert_eq!(&serde_json::from_str::<WorkerState<u8>>(&stored).unwrap(), &state);
        }
    }
}
