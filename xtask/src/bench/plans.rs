//! Random plans of 64 tasks on 8 slots, beside the batch loop and the lower bound.

use std::f64::consts::TAU;

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use super::{
    Bench, median,
    project::{self, Job},
    table::{Figure::Seconds, Table, Target},
    timed,
};

const PLANS: usize = 5;
const TASKS: usize = 64;
const SLOTS: usize = 8;
const MEDIAN_SECONDS: f64 = 1.0;
const SIGMA: f64 = 0.8;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (mut random, mut samples) = (bench.random(), Vec::new());
    table.details += "\n| Plan | Cohort | Batch loop | Lower bound | Cohort's order with no overhead |\n|---|---|---|---|---|\n";
    for number in 1..=PLANS {
        let jobs = random_plan(&mut random);
        let project = bench.project(SLOTS)?;
        let cohort = project::run_plan(&project, &project::plan_of(&project, &jobs, [""; 2])?)?;
        let sample = [
            cohort,
            batch_loop(bench, &jobs)?,
            lower_bound(&jobs),
            without_overhead(&jobs),
        ];
        let cells = sample.map(|time| Seconds(time).to_string());
        let line = format!("| {number} | {} |\n", cells.join(" | "));
        eprint!("{line}");
        table.details += &line;
        samples.push(sample);
    }
    for (column, name, target) in [
        (1, "batch loop", Target::Beats(2.0)),
        (2, "lower bound", Target::Within(1.2)),
    ] {
        // Plans differ in length, so the line is that of the plan with the median ratio.
        let ratio = |sample: &&[f64; 4]| sample[column] / sample[0];
        let middle = median(samples.iter().map(|sample| ratio(&sample)));
        for sample in samples.iter().filter(|it| ratio(it) == middle).take(1) {
            let baseline = (name, Seconds(sample[column]));
            table.compare("64 tasks on 8 slots", Seconds(sample[0]), baseline, target);
        }
    }
    Ok(())
}

fn random_plan(random: &mut Rng) -> Vec<Job> {
    let job = |index| {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
        let count = random.usize(0..=2);
        Job {
            seconds: MEDIAN_SECONDS * (SIGMA * normal).exp(),
            needs: random.choose_multiple(0..index, count),
        }
    };
    (0..TASKS).map(job).collect()
}

/// Select a batch, spawn it, wait for all of it, verify, integrate, and again.
fn batch_loop(bench: &Bench, jobs: &[Job]) -> Result<f64> {
    let project = bench.project(SLOTS)?;
    let plan = project::plan_of(&project, jobs, [""; 2])?;
    let (outcome, seconds) = timed(|| {
        let mut client = project.mcp();
        project::submit(&mut client, &plan);
        while let Some(batch) = project::work_batch(&mut client)? {
            project::integrate(&mut client, batch)?;
        }
        client.call("approve", json!({}));
        anyhow::Ok(())
    });
    outcome?;
    project::require_landed(&project, &plan)?;
    Ok(seconds)
}

/// The larger of the critical path and the work divided by the slots.
fn lower_bound(jobs: &[Job]) -> f64 {
    let mut ends: Vec<f64> = Vec::new();
    for job in jobs {
        let start = job.needs.iter().map(|need| ends[*need]).fold(0.0, f64::max);
        ends.push(start + job.seconds);
    }
    let work: f64 = jobs.iter().map(|job| job.seconds).sum();
    ends.into_iter().fold(work / SLOTS as f64, f64::max)
}

/// When the plan would end if only agents took time, with the longest chain of tasks first.
/// No scheduler knows durations, so this tells the cost of that from the cost of overhead.
fn without_overhead(jobs: &[Job]) -> f64 {
    let mut chains = vec![0; jobs.len()];
    for (index, job) in jobs.iter().enumerate().rev() {
        for need in &job.needs {
            chains[*need] = (chains[index] + 1).max(chains[*need]);
        }
    }
    let mut order = Vec::from_iter(0..jobs.len());
    order.sort_by_key(|index| -chains[*index]);
    let (mut ends, mut now) = (vec![None::<f64>; jobs.len()], 0.0);
    loop {
        for &index in &order {
            let busy = ends.iter().flatten().filter(|end| **end > now).count();
            let is_done = |need: &usize| ends[*need].is_some_and(|end| end <= now);
            if busy < SLOTS && ends[index].is_none() && jobs[index].needs.iter().all(is_done) {
                ends[index] = Some(now + jobs[index].seconds);
            }
        }
        let later = ends.iter().flatten().copied().filter(|end| *end > now);
        match later.reduce(f64::min) {
            Some(next) => now = next,
            None => return now,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_the_critical_path_or_the_shared_work() {
        let mut jobs: Vec<_> = (0..16).map(|_| Job::lasting(1.0)).collect();
        assert_eq!((lower_bound(&jobs), without_overhead(&jobs)), (2.0, 2.0));
        (jobs[14].needs, jobs[15].needs) = (vec![13], vec![14]);
        assert_eq!((lower_bound(&jobs), without_overhead(&jobs)), (3.0, 3.0));
    }

    #[test]
    fn no_order_beats_the_bound() {
        let mut random = Rng::with_seed(1);
        for jobs in (0..50).map(|_| random_plan(&mut random)) {
            assert!(without_overhead(&jobs) >= lower_bound(&jobs) - 1e-9);
        }
    }
}
