//! What supervision and confinement add to running `true`, next to a bare spawn.

use std::{env, fs, io, time::Instant};

use cohort_process::{Confinement, SandboxLauncher, enforcement};
use cohort_worker::{Command, Launcher};

const ROUNDS: usize = 300;

#[tokio::main]
async fn main() -> io::Result<()> {
    let root = tempfile::tempdir()?;
    let folders = ["project", "state", "checkers"].map(|name| root.path().join(name));
    folders.iter().try_for_each(fs::create_dir)?;
    let [project, state, checkers] = folders;
    let mut confinement = Confinement::allow_list(&env::vars().collect());
    confinement.read_only.extend([project, state]);
    confinement.hidden.push(checkers);
    let launchers = [Confinement::default(), confinement]
        .map(|confinement| SandboxLauncher::new(env::vars().collect(), confinement));
    let command = Command {
        program: "true".into(),
        directory: root.path().into(),
        ..Command::default()
    };

    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        let started = Instant::now();
        tokio::process::Command::new("true").output().await?;
        times[0].push(started.elapsed());
        for (launcher, times) in launchers.iter().zip(&mut times[1..]) {
            let started = Instant::now();
            launcher.launch(&command)?.process.wait().await?;
            times.push(started.elapsed());
        }
    }

    let medians = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    println!("{}", enforcement());
    for (name, median) in ["bare", "supervised", "confined"].into_iter().zip(medians) {
        println!(
            "{name:<11}{median:>9.2?} {:>5.1}x",
            median.div_duration_f64(medians[0])
        );
    }
    Ok(())
}
