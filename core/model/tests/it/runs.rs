//! The table of a run's moves.

use cohort_model::{Mode, RunMove, RunState};
use proptest::prelude::*;

use crate::support::{run, seeded};

fn moves() -> impl Strategy<Value = Vec<RunMove>> {
    use {RunMove::*, RunState::*};
    let failed = || Failed("no".to_owned());
    let states = [
        Running,
        AwaitingPlanApproval,
        Held,
        AwaitingLandingApproval,
        Parked("no".to_owned()),
        Finished,
        Landed,
        failed(),
    ];
    let mut all = Vec::from(states.map(Settle));
    all.extend([
        LandOnRequest(failed()),
        Pause,
        Resume,
        Wake,
        ApprovePlan,
        Steer,
        TakeOver,
        Close,
        Cancel,
    ]);
    prop::collection::vec(prop::sample::select(all), 0..20)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn only_a_landed_or_cancelled_run_cannot_go_on_and_only_a_person_ends_a_pause(moves in moves(), is_manual: bool) {
        let mut run = run(if is_manual { Mode::Manual } else { Mode::Automatic });
        for what in moves {
            let (before, is_a_supervisors) = (run.clone(), matches!(what, RunMove::Settle(_) | RunMove::Wake | RunMove::Steer));
            if run.apply(what).is_err() || is_a_supervisors && before.state == RunState::Paused {
                prop_assert_eq!(&run, &before);
            }
            let is_over = matches!(before.state, RunState::Landed | RunState::Cancelled);
            prop_assert!(!is_over || run == before);
            let mut resumed = before;
            prop_assert_eq!(resumed.apply(RunMove::Resume).is_ok() && resumed.state.is_active(), !is_over);
        }
    }
}
