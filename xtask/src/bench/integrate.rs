//! Integrating 8 verified tasks in a large repository.

use anyhow::Result;
use cohort_testkit::Project;

use super::{
    Bench, median,
    project::{self, Job},
    table::{Figure::Seconds, Table, Target},
    timed,
};

const TASKS: usize = 8;
const ROUNDS: usize = 3;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let project = bench.project(TASKS)?;
    bench.enlarge(&project)?;
    let jobs: Vec<_> = (0..TASKS * ROUNDS).map(|_| Job::lasting(0.0)).collect();
    let mut client = project.mcp();
    project::submit(&mut client, &project::plan_of(&project, &jobs, [""; 2])?);
    let mut times = Vec::new();
    while let Some(batch) = project::work_batch(&mut client)? {
        crate::run(&mut project.command("sync"))?;
        let (outcome, seconds) = timed(|| project::integrate(&mut client, batch));
        outcome?;
        times.push(seconds);
    }
    client.close();

    let (work, cohort) = ("20,000 files: integrating 8 tasks", Seconds(median(times)));
    let rounds = (0..ROUNDS).map(|round| by_hand(&project, round));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    for (name, tests, target) in [
        ("8 merges, then a fresh worktree", 1.0, Target::Beats(5.0)),
        (
            "a fresh worktree for each merge",
            TASKS as f64,
            Target::None,
        ),
    ] {
        let total = median(
            rounds
                .iter()
                .map(|(merging, testing)| merging + tests * testing),
        );
        table.compare(work, cohort, (name, Seconds(total)), target);
    }
    project::clear(project)
}

/// The seconds to merge 8 branches in the checkout, and to run the suite in a fresh worktree.
fn by_hand(project: &Project, round: usize) -> Result<(f64, f64)> {
    let branches: Vec<_> = (0..TASKS).map(|task| format!("b{round}-{task}")).collect();
    for branch in &branches {
        project.git(&["checkout", "--quiet", "-b", branch]);
        project.write(branch, "done").commit("Write a file");
        project.git(&["checkout", "--quiet", "main"]);
    }
    crate::run(&mut project.command("sync"))?;
    let merge =
        |branch: &String| timed(|| project.git(&["merge", "--no-ff", "--no-edit", branch])).1;
    let merging = branches.iter().map(merge).sum();
    let (worktree, adding) = project::add_worktree(project, &format!("worktree-{round}"));
    let mut suite = project.command("sh");
    let (outcome, testing) = timed(|| crate::run(suite.args(["-c", "true"]).current_dir(worktree)));
    outcome.map(|()| (merging, adding + testing))
}
