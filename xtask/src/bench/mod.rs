//! Measures the release binaries beside their baselines. `docs/performance.md` has the method.

mod cargo;
mod handover;
mod history;
mod integrate;
mod opencode;
mod peer;
mod plans;
mod processes;
mod project;
mod proof;
mod scale;
mod short;
mod start;
mod table;
mod wire;

use std::{path::PathBuf, process::Command, time::Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::table::Table;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rows to measure [default: all]
    rows: Vec<Row>,
    /// The seed of the inputs [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Also install Bernstein under target/tools, and time it on the short plans
    #[arg(long)]
    peer: bool,
    /// Measure the `cohort` and `cohort-mcp` in this folder, and build nothing
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Row {
    /// 64 tasks on 8 slots, against the batch loop and the lower bound
    Plans,
    /// Two plans that ideally take 4 s
    Short,
    /// A slot's idle time between two agents, on 20,000 files
    Handover,
    /// Integrating 8 verified tasks, on 20,000 files
    Integrate,
    /// 8 tasks on a Cargo project, with warm and cold builds
    Cargo,
    /// The extra check time that proves a task, on 1,000 tests
    Proof,
    /// From starting the server to its list of tools
    Start,
    /// Each tool and command at 1,000 and 10,000 of everything
    Scale,
    /// Memory and idle CPU with 16 OpenCode workers
    Opencode,
}

/// What every row is given.
struct Bench {
    binaries: PathBuf,
    seed: u64,
    with_peer: bool,
}

impl Bench {
    /// Each row starts from the seed, so it has the same inputs alone as in the whole table.
    fn random(&self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.seed)
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks need Linux");
    let bench = Bench {
        binaries: match &args.binaries {
            Some(folder) => folder.canonicalize()?,
            None => build()?,
        },
        seed: args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
        with_peer: args.peer,
    };
    let rows = match args.rows.as_slice() {
        [] => Row::value_variants(),
        some => some,
    };
    eprintln!("Seed {}", bench.seed);
    let mut table = Table::default();
    for row in rows {
        let measure = match row {
            Row::Plans => plans::measure,
            Row::Short => short::measure,
            Row::Handover => handover::measure,
            Row::Integrate => integrate::measure,
            Row::Cargo => cargo::measure,
            Row::Proof => proof::measure,
            Row::Start => start::measure,
            Row::Scale => scale::measure,
            Row::Opencode => opencode::measure,
        };
        // Or the disk would still be busy with the files of the row before.
        crate::run(&mut Command::new("sync"))?;
        let (outcome, seconds) = timed(|| measure(&bench, &mut table));
        outcome?;
        eprintln!("{row:?}: measured in {seconds:.0} s");
    }
    let cores = std::thread::available_parallelism()?;
    println!("{table}\nSeed {}, on {cores} cores.", bench.seed);
    Ok(())
}

fn build() -> Result<PathBuf> {
    crate::run(&mut crate::cargo("build --release --package cohort-mcp"))?;
    Ok(crate::target_dir()?.join("release"))
}

/// What `work` gives, and the seconds that it took.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(samples);
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
