//! How long a slot stands idle between two agents, in a large repository.

use anyhow::Result;

use super::{
    Bench, median,
    project::{self, Job},
    table::{Figure::Seconds, Table, Target},
};

/// The default of `worker.maxConcurrent`.
const SLOTS: usize = 3;
const TASKS: usize = 18;
const CLOCK: [&str; 2] = [
    r#"date +%s.%N >> "$SHARED/starts""#,
    r#"date +%s.%N >> "$SHARED/ends""#,
];

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let project = bench.project(SLOTS)?;
    bench.enlarge(&project)?;
    let mut random = bench.random();
    let jobs = (0..TASKS).map(|_| Job::lasting(4.0 + 4.0 * random.f64()));
    let plan = project::plan_of(&project, &jobs.collect::<Vec<_>>(), CLOCK)?;
    project::run_plan(&project, &plan)?;

    let times = |name| -> Result<Vec<f64>> {
        let lines = project.shared_lines(name);
        let mut times: Vec<f64> = lines
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_, _>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times)
    };
    // Every task is ready from the start, so each end makes room for the next start.
    let (starts, ends) = (times("starts")?, times("ends")?);
    let idle = || {
        starts[SLOTS..]
            .iter()
            .zip(&ends)
            .map(|(start, end)| start - end)
    };

    let added = (0..3).map(|index| project::add_worktree(&project, &format!("worktree-{index}")).1);
    let baseline = ("`git worktree add`", Seconds(median(added)));
    let (usual, worst) = (median(idle()), idle().fold(0.0, f64::max));
    let work = "20,000 files: a slot's idle time";
    table.compare(work, Seconds(usual), baseline, Target::Beats(8.0));
    table.compare(
        "The same, at its worst",
        Seconds(worst),
        baseline,
        Target::None,
    );
    project::clear(project)
}
