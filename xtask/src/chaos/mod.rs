//! Kills Cohort at seeded points, resumes it, and checks that nothing was lost or done twice.
//!
//! The points come from outside: scripts that stand in for git, agents and checks report them.

mod aim;
mod audit;
mod life;
mod scene;
mod tally;

use std::{
    fs, mem,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::{aim::Aim, audit::Audit, life::Ending, scene::Scene, tally::Tally};
use crate::tools::{self, Tool};

/// The runs whose seed is a multiple of this use OpenCode.
const OPENCODE_EVERY: u64 = 8;
/// The most kills in one run. Its last life is left alone.
const KILLS_PER_RUN: usize = 60;
const KILLS_PER_OPENCODE_RUN: usize = 6;
const SAMPLE_KILLS: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How often to kill Cohort
    #[arg(long, default_value_t = 1_000)]
    kills: usize,
    /// The seed of the first run. Each later run takes the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The program to test [default: a debug build of this tree]
    #[arg(long, value_name = "COHORT")]
    binary: Option<PathBuf>,
}

/// The state that the threads share.
struct Campaign {
    next_seed: u64,
    kills_left: usize,
    tally: Tally,
    has_failed: bool,
}

/// A few runs, the first of them with OpenCode.
pub(crate) fn sample(binaries: &Path) -> Result<()> {
    run(&Args {
        kills: SAMPLE_KILLS,
        seed: 0,
        binary: Some(binaries.join("cohort")),
    })
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "chaos needs Linux's /proc");
    tools::install(&[Tool::Opencode, Tool::Ripgrep])?;
    let binary = match &args.binary {
        Some(binary) => binary.clone(),
        None => crate::build_binaries()?.join("cohort"),
    };
    // A copy, so that a build in the meantime changes nothing.
    let binaries = tempfile::tempdir()?;
    fs::copy(&binary, binaries.path().join("cohort"))
        .with_context(|| format!("cannot copy {}", binary.display()))?;

    let campaign = Mutex::new(Campaign {
        next_seed: args.seed,
        kills_left: args.kills,
        tally: Tally::default(),
        has_failed: false,
    });
    let started = Instant::now();
    let threads = thread::available_parallelism()?.get().clamp(2, 7) + 1;
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| work(&campaign, binaries.path()));
        }
    });
    let campaign = campaign.into_inner().expect("no thread has panicked");
    println!("{}", campaign.tally);
    ensure!(!campaign.has_failed, "a run failed, as shown above");
    let (kills, seconds) = (campaign.tally.kills(), started.elapsed().as_secs());
    println!("{kills} kills in {seconds} s, and every run landed whole.");
    Ok(())
}

fn work(campaign: &Mutex<Campaign>, binaries: &Path) {
    let lock = || campaign.lock().expect("no thread has panicked");
    while let Some((seed, kills)) = { lock().next_run() } {
        let outcome = trial(seed, kills, binaries);
        let mut campaign = lock();
        match outcome {
            Ok(tally) => {
                let used = tally.kills();
                campaign.kills_left += kills - used;
                campaign.tally.absorb(tally);
                eprintln!(
                    "seed {seed}: {used} kills, {} in all",
                    campaign.tally.kills()
                );
            }
            Err(error) => {
                eprintln!("seed {seed} failed: {error:#}");
                eprintln!("Try it again with `cargo xtask chaos --seed {seed} --kills {kills}`.");
                campaign.has_failed = true;
            }
        }
    }
}

impl Campaign {
    /// A seed, and how many kills its run may use.
    fn next_run(&mut self) -> Option<(u64, usize)> {
        let seed = self.next_seed;
        let kills = self.kills_left.min(match uses_opencode(seed) {
            true => KILLS_PER_OPENCODE_RUN,
            false => KILLS_PER_RUN,
        });
        if kills == 0 || self.has_failed {
            return None;
        }
        self.next_seed = seed.wrapping_add(1);
        self.kills_left -= kills;
        Some((seed, kills))
    }
}

fn uses_opencode(seed: u64) -> bool {
    seed.is_multiple_of(OPENCODE_EVERY)
}

/// Takes one plan to its landing through at most `kills` kills. A failure keeps its folder.
fn trial(seed: u64, kills: usize, binaries: &Path) -> Result<Tally> {
    let mut rng = Rng::with_seed(seed);
    let scene = Scene::new(&mut rng, uses_opencode(seed), binaries)?;
    see_through(&scene, &mut rng, kills).map_err(|error| {
        let kept = format!("see {}", scene.project.sandbox.root().display());
        mem::forget(scene);
        error.context(kept)
    })
}

fn see_through(scene: &Scene, rng: &mut Rng, kills: usize) -> Result<Tally> {
    let (mut audit, mut tally) = (Audit::default(), Tally::default());
    let is_opencode = scene.model.is_some();
    let user_commits_after = rng.bool().then(|| rng.u32(1..15));
    for life in 1.. {
        let aim = match tally.kills() < kills {
            true => Aim::random(rng, is_opencode),
            false => Aim::default(),
        };
        let in_life = || format!("life {life}");
        let ending = life::live(scene, life, &aim, audit.has_run()).with_context(in_life)?;
        audit.after_life(scene).with_context(in_life)?;
        let Ending::Killed { point, others } = ending else {
            break;
        };
        tally.add_kill(point);
        tally.add("kills of the whole process group", aim.kills_group.into());
        tally.add("kills in runs with OpenCode", is_opencode.into());
        tally.add("other processes alive at a kill, and gone after it", others);
        let user_commits = user_commits_after == Some(life);
        if user_commits {
            audit.commits.insert(scene.commit_as_user()?);
        }
        tally.add("commits by the user between lives", user_commits.into());
    }
    tally.add("runs", 1);
    tally.add("tasks", scene.tasks.len());
    audit.at_end(scene, &mut tally)?;
    Ok(tally)
}
