//! Choosing where the next kill falls.

use std::time::Duration;

use fastrand::Rng;

pub(super) const MOMENTS: [&str; 3] = ["before", "during", "after"];
const LANDING_STEPS: [&str; 3] = [
    "git update-index (landing)",
    "git read-tree (landing)",
    "git update-ref (landing)",
];
/// Steps that are too rare for a count of git calls to hit often.
const RARE_STEPS: [&str; 3] = [
    "git update-ref (integration branch)",
    "git update-ref (an agent's work)",
    "git merge-tree",
];

/// When Cohort dies in one of its lives. The first of these to come about counts.
#[derive(Default)]
pub(super) struct Aim {
    /// A shell pattern over the names of points, and which match to stop at.
    counted: Option<(String, u32)>,
    /// Points that are fatal the first time that they are passed.
    ambushes: Vec<String>,
    pub(super) delay: Option<Duration>,
    pub(super) kills_group: bool,
}

impl Aim {
    pub(super) fn random(rng: &mut Rng, is_opencode: bool) -> Self {
        let mut aim = Self {
            kills_group: rng.u8(..4) == 0,
            ..Self::default()
        };
        let mut count = |pattern: &str, nth| aim.counted = Some((pattern.to_owned(), nth));
        match (is_opencode, rng.u8(..10)) {
            (true, 0..4) => count("model call", rng.u32(1..=4)),
            (true, 4..8) | (false, 0..2) => count("agent*", rng.u32(1..=6)),
            (true, _) => aim.delay = Some(Duration::from_millis(rng.u64(..8_000))),
            (false, 2) => count("check", rng.u32(1..=3)),
            (false, 3..6) => aim.delay = Some(Duration::from_micros(rng.u64(..400_000))),
            (false, _) => count(&format!("{} git *", moment(rng)), rng.u32(1..=50)),
        }
        if is_opencode {
            return aim;
        }
        for (steps, odds) in [(RARE_STEPS, 8), (LANDING_STEPS, 3)] {
            for step in steps {
                if rng.u8(..odds) == 0 {
                    aim.ambushes.push(format!("{} {step}", moment(rng)));
                }
            }
        }
        for (point, odds) in [("planner", 2), ("reviewer", 4), ("set-up command", 20)] {
            if rng.u8(..odds) == 0 {
                aim.ambushes.push(point.to_owned());
            }
        }
        aim
    }

    /// The variables that `points.sh` reads.
    pub(super) fn to_shell(&self, life: u32) -> String {
        let (pattern, nth) = self.counted.clone().unwrap_or_default();
        let ambushes = self.ambushes.join("|");
        format!("life={life} pattern='{pattern}' nth={nth} ambushes=\"|{ambushes}|\"\n")
    }
}

fn moment(rng: &mut Rng) -> &'static str {
    MOMENTS[rng.usize(..MOMENTS.len())]
}
