//! Two plans that ideally take 4 s, where any fixed overhead shows.

use anyhow::Result;

use super::{
    Bench, median, peer,
    project::{self, Job},
    table::{Figure::Seconds, Table, Target},
};

pub(super) const SLOTS: usize = 4;
const IDEAL: f64 = 4.0;
const RUNS: usize = 3;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let wide: Vec<_> = (0..8).map(|_| Job::lasting(2.0)).collect();
    let link = |index: usize| Job {
        seconds: 1.0,
        needs: index.checked_sub(1).into_iter().collect(),
    };
    let chain = (0..4).map(link).collect();
    for (work, jobs) in [
        ("8 tasks of 2 s on 4 slots", wide),
        ("A chain of 4 tasks of 1 s", chain),
    ] {
        let run = |_| {
            let project = bench.project(SLOTS)?;
            project::run_plan(&project, &project::plan_of(&project, &jobs, [""; 2])?)
        };
        let cohort = Seconds(median((0..RUNS).map(run).collect::<Result<Vec<_>>>()?));
        let ideal = ("ideal", Seconds(IDEAL));
        table.compare(work, cohort, ideal, Target::Within(1.15));
        if bench.with_peer {
            let name = format!("Bernstein {}", peer::VERSION);
            let baseline = (&*name, Seconds(peer::run(bench, &jobs)?));
            table.compare(work, cohort, baseline, Target::Beats(2.0));
        }
    }
    Ok(())
}
