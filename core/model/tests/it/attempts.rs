//! The table of an attempt's moves, and how its task follows.

use cohort_model::{Appeal, AttemptState, Ending, Mode, Move, Refusal, Stage, Step, Task, Worker};
use cohort_worker::{Failure, StateName};
use proptest::prelude::*;

use crate::support::{admitted, commit, flawless, seeded};

/// Every move that can be written down for this worker now.
fn moves(task: &Task, worker: &Worker, number: u8) -> Vec<Move> {
    use Stage::*;
    let failure = || Failure::logic("no");
    let mut moves = Vec::from([Provisioning, Ready, Opening, Running].map(Move::Reach));
    moves.extend([
        Move::Reply,
        Move::Interrupt,
        Move::Hear,
        Move::Appeal(Appeal::in_reply(r#"{"status": "question"}"#).unwrap()),
        Move::Verify,
        Move::Pass,
        Move::Save(commit(number)),
        Move::Refuse(Refusal::Empty),
        Move::Bounce(Refusal::Conflict(Vec::new())),
    ]);
    if let Ok(cleared) = flawless(task, worker).may_merge() {
        moves.push(Move::Enqueue(cleared.clone(), 0, None));
        moves.push(Move::Merge(cleared, commit(255).id));
    }
    // Moves that end a worker come up seldom, so that most walks go far.
    if number > 200 {
        moves.extend([Move::Recall, Move::Redirect(None)]);
    }
    if number > 235 {
        moves.extend([
            Move::Exhaust(Ending::Timeout, failure()),
            Move::End(Ending::Aborted, failure()),
            Move::Discard,
        ]);
    }
    moves
}

/// Makes one allowed move for each choice, and shows `check` the worker before and after it.
fn walk(
    mode: Mode,
    choices: &[(u8, u8)],
    mut check: impl FnMut(&Worker, &Move, &Worker),
) -> (Task, Worker) {
    let (mut task, mut worker) = admitted(mode);
    for &(choice, number) in choices {
        let mut allowed = Vec::new();
        for what in moves(&task, &worker, number) {
            let mut after = worker.clone();
            match after.attempt.apply(what.clone()) {
                Ok(()) => allowed.push((what, after)),
                Err(_) => assert_eq!(after, worker, "a refused {what:?} changed it"),
            }
        }
        let (what, after) = allowed.swap_remove(choice as usize % allowed.len());
        check(&worker, &what, &after);
        if let Some(state) = task
            .follow(&after)
            .filter(|_| after.state() != worker.state())
        {
            task.move_to(state).expect("a task can follow its worker");
        }
        worker = after;
    }
    (task, worker)
}

fn choices() -> impl Strategy<Value = Vec<(u8, u8)>> {
    prop::collection::vec(any::<(u8, u8)>(), 0..200)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn only_the_commit_that_passed_is_merged_and_an_end_is_final(choices in choices()) {
        let mut passed = None;
        walk(Mode::Automatic, &choices, |before, what, after| {
            match what {
                Move::Pass => passed.clone_from(&after.attempt.commit),
                Move::Merge(cleared, _) => {
                    assert_eq!(Some(cleared.commit()), passed.as_ref());
                    assert!(!before.attempt.is_recalled);
                }
                _ => {}
            }
            if after.state() == StateName::Verified {
                assert_eq!(after.attempt.commit, passed);
            }
            assert!(after.state().has_ended() || !before.state().has_ended());
        });
    }

    #[test]
    fn a_turn_counts_once_and_only_when_it_ends(choices in choices()) {
        walk(Mode::Manual, &choices, |before, what, after| {
            let ends_turn = before.state() == StateName::Running
                && matches!(what, Move::Reply | Move::Refuse(_) | Move::Exhaust(..));
            assert_eq!(after.attempt.turns, before.attempt.turns + u32::from(ends_turn));
            let is_reserved = after.attempt.state.turn().is_some_and(|turn| turn.is_reserved);
            assert!(after.state().is_working() || !is_reserved);
        });
    }

    #[test]
    fn from_any_state_the_next_step_is_a_move_that_the_table_allows(choices in choices(), repairs in 0..3_u32) {
        let (task, Worker { mut attempt, .. }) = walk(Mode::Automatic, &choices, |_, _, _| ());
        let has_ended = attempt.state.name().has_ended();
        match attempt.next_step(Mode::Automatic, repairs) {
            Step::Turn => attempt.apply(Move::Reach(Stage::Provisioning)).unwrap(),
            Step::Appeal => attempt.apply(Move::Redirect(None)).unwrap(),
            Step::Verify => attempt.apply(Move::Verify).unwrap(),
            Step::Apply(what) => attempt.apply(what).unwrap(),
            Step::Review => prop_assert_eq!(attempt.state.name(), StateName::Verified),
            Step::Wait => prop_assert!(attempt.is_queued()),
            Step::Release => prop_assert!(has_ended && !task.is_live()),
        }
    }

    #[test]
    fn a_manual_run_never_verifies_or_repairs_by_itself(choices in choices()) {
        let (_, Worker { attempt, .. }) = walk(Mode::Manual, &choices, |_, _, _| ());
        let step = attempt.next_step(Mode::Manual, 9);
        let is_refused = matches!(attempt.state, AttemptState::Refused(..));
        prop_assert!(matches!(step, Step::Wait | Step::Release) || step == Step::Turn && !is_refused);
    }
}
