//! From starting `cohort-mcp` to its answer to `tools/list`.

use anyhow::{Result, ensure};
use cohort_testkit::{Ran, tool};
use serde_json::json;

use super::{
    Bench, median,
    processes::Process,
    project,
    table::{
        Figure::{Mebibytes, Seconds},
        Table, Target,
    },
    timed,
    wire::Wire,
};
use crate::tools::{self, Tool};

const RUNS: usize = 41;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    tools::install(&[Tool::Node])?;
    let project = bench.project(3)?;
    let (mut cohort, mut node, mut memory) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (wire, starting) = timed(|| Wire::connect(&project));
        let mut wire = wire?;
        let (reply, listing) = wire.request("tools/list", json!({}))?;
        ensure!(
            !project::items(&reply["result"]["tools"]).is_empty(),
            "no tools: {reply}"
        );
        cohort.push(starting + listing);
        memory.push(Process(wire.server.0.id()).peak_rss());
        node.push(timed(|| Ran::of(project.command(tool("node")).args(["-e", "0"])).expect(0)).1);
    }
    let baseline = ("`node -e 0`", Seconds(median(node)));
    let work = "Start to `tools/list`";
    table.compare(work, Seconds(median(cohort)), baseline, Target::Beats(1.0));
    table.limit(
        "Peak RSS by then",
        Mebibytes(median(memory)),
        Mebibytes(20.0),
    );
    Ok(())
}
