//! The timeline as SVG: a row for each task that has started.

use cohort_report::{Phase, Stretch, TaskReport, Times, text::Elapsed};
use maud::{Markup, html};

use super::{RenderContext, clip, panel, percent};

const ROW: usize = 22;
const MOST_TICKS: u64 = 8;
const TICK_SECONDS: [u64; 14] = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
];
/// Where the bars begin, and how wide they may be. The names take the rest.
const TRACK: (&str, &str) = ("20%", "79%");

/// Leaves out the run's halts, so that a night's wait for approval does not squeeze the work.
struct Axis<'a>(&'a Times);

impl Axis<'_> {
    fn offset(&self, at: u64) -> u64 {
        self.0.elapsed(at)
    }

    fn length(&self) -> u64 {
        self.offset(self.0.until)
    }

    fn share(&self, ms: u64) -> String {
        percent(ms as f64, self.length() as f64)
    }

    fn ticks(&self) -> Vec<u64> {
        let least = self.length().div_ceil(MOST_TICKS * 1000);
        let round = TICK_SECONDS.into_iter().find(|step| *step >= least);
        let step = round.unwrap_or(least.next_multiple_of(3600)) * 1000;
        let ticks = (0..).map(|index| index * step);
        ticks
            .take_while(|tick| tick + step / 3 <= self.length())
            .collect()
    }
}

pub(crate) fn timeline(context: &RenderContext) -> Markup {
    let time = &context.report.time;
    let mut tasks: Vec<_> = context
        .listed
        .iter()
        .filter(|task| !task.timeline.is_empty())
        .collect();
    if tasks.is_empty() && time.timeline.is_empty() {
        return html! {};
    }
    tasks.sort_by_key(|task| task.timeline[0].from);
    let axis = Axis(time);
    panel(
        "timeline",
        "Timeline",
        html! {
            p.legend.corner {
                @for (phase, ms) in time.spent.iter() {
                    span { i.(phase) {} (phase) " " (Elapsed(ms)) }
                }
                span { b { "◆" } " critical path" }
                @if !time.halts.is_empty() {
                    span {
                        i.halt {} "stopped for a person, "
                        (Elapsed(time.halts.iter().map(Stretch::ms).sum())) " left out"
                    }
                }
            }
            div.scroll.tall data-follow[context.report.counts.active > 0] {
                svg.axis width="100%" height="20" aria-hidden="true" { (track(html! {
                    @for tick in axis.ticks() {
                        text x=(axis.share(tick)) y="13" {
                            (Elapsed(tick).to_string().replace(".0", "").replace(" 0 s", ""))
                        }
                    }
                })) }
                svg.timeline width="100%" height=((tasks.len() + 1) * ROW) data-roving {
                    (track(html! {
                        @for tick in axis.ticks() {
                            rect.grid x=(axis.share(tick)) width="1" height="100%" {}
                        }
                        @for halt in &time.halts {
                            @let x = axis.share(axis.offset(halt.from));
                            line.halt x1=(x) x2=(x) y2="100%" {}
                        }
                    }))
                    g { text.note x="20" y="15" { "Whole run" } (bars(&axis, &time.timeline)) }
                    @for (place, task) in tasks.iter().enumerate() {
                        (row(context, &axis, task, place + 1))
                    }
                }
            }
        },
    )
}

fn row(context: &RenderContext, axis: &Axis, task: &TaskReport, place: usize) -> Markup {
    html! {
        a.row.critical[task.critical] id={ "row-" (task.id) } href=(context.href(&task.id))
            aria-current=[context.is_selected(task).then_some("true")]
            transform=(format!("translate(0 {})", place * ROW)) {
            rect.band width="100%" height=(ROW) rx="4" {}
            svg width="19%" {
                @if task.critical { text.note x="4" y="15" { "◆" } }
                text.name x="20" y="15" { (clip(&task.title, 34)) }
            }
            (bars(axis, &task.timeline))
        }
    }
}

fn track(content: Markup) -> Markup {
    html! { svg x=(TRACK.0) width=(TRACK.1) { (content) } }
}

/// Phases differ in shape as well as in colour.
fn bars(axis: &Axis, stretches: &[Stretch]) -> Markup {
    track(html! {
        @for stretch in stretches {
            @let (from, to) = (axis.offset(stretch.from), axis.offset(stretch.to));
            @let height = match stretch.phase {
                Phase::Waiting => 2,
                Phase::Check | Phase::Setup => 8,
                Phase::Plan | Phase::Agent | Phase::Review => 14,
            };
            rect.phase.(stretch.phase) x=(axis.share(from))
                width=(axis.share(to.saturating_sub(from))) y=((ROW - height) / 2) height=(height)
                rx="2" {
                title { (stretch.phase) " " (Elapsed(to.saturating_sub(from))) }
            }
        }
    })
}
