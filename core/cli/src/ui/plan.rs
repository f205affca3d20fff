//! The Plan view: the plan as a file, and the ways to change it.

use cohort_engine::{Card, Engine, Plan, Run, RunId, digest};
use cohort_report::{Report, text::printable};
use maud::{Markup, html};

use super::{
    actions::{Action, Refusal},
    forms::{form, is_steerable, tell},
};
use crate::report::panel;

pub(super) fn view(engine: &Engine, report: &Report) -> cohort_engine::Result<Markup> {
    let run = &report.summary.run_id;
    let yaml = yaml(&engine.plan(run)?);
    if !is_steerable(report) {
        return Ok(panel("plan", "Plan", html! { pre tabindex="0" { (yaml) } }));
    }
    let hint = "It revises a plan that waits, or adds tasks to a run that has begun.";
    Ok(html! {
        div #plan .columns.two {
            div.stack {
                (panel("planner", "Planner", tell(run, None, "Tell the planner", hint)))
                (panel("add", "New task", addition(run)))
            }
            (panel("plan-file", "Plan", editor(run, &yaml)))
        }
    })
}

fn addition(run: &RunId) -> Markup {
    let (task, after, prompt) = Default::default();
    let fields = html! {
        label { "Id" input name="task" required autocomplete="off"; }
        label { "After" input name="after" autocomplete="off" placeholder="Ids of other tasks, if any"; }
        label { "Prompt" textarea name="prompt" rows="3" required {} }
    };
    let action = Action::Add {
        task,
        after,
        prompt,
    };
    form(
        run,
        "add",
        action,
        fields,
        html! { button { "Add the task" } },
    )
}

fn editor(run: &RunId, yaml: &str) -> Markup {
    // Saving would put the page's stand-ins in the place of those characters.
    if printable(yaml) != yaml {
        return html! {
            p.notice { "It has characters that a page cannot show. Edit it with `cohort plan --edit`." }
            pre tabindex="0" { (yaml) }
        };
    }
    let fields = html! {
        input type="hidden" name="shown" value=(digest(yaml));
        textarea.code name="yaml" required spellcheck="false" aria-label="The plan as YAML" { (yaml) }
    };
    let buttons = html! { button { "Save the plan" } button type="reset" { "Discard edits" } };
    let (shown, yaml) = Default::default();
    html! {
        p.quiet { "A task that you leave out is dropped. One that is done cannot change." }
        (form(run, "plan", Action::Edit { shown, yaml }, fields, buttons))
    }
}

fn yaml(plan: &Plan) -> String {
    serde_yaml::to_string(plan).expect("a plan is plain data")
}

/// The card that the fields of the form for a new task describe.
pub(super) fn card(id: &str, after: &str, prompt: String) -> Result<Card, Refusal> {
    let after = after.split([',', ' ']).filter(|id| !id.is_empty());
    let depends_on: Result<_, _> = after.map(str::parse).collect();
    Ok(Card {
        depends_on: depends_on.map_err(Refusal::input)?,
        ..Card::titled(id.trim().parse().map_err(Refusal::input)?, prompt)
    })
}

/// Puts `edited` in the place of the plan whose digest is `shown`.
pub(super) async fn save(
    engine: &Engine,
    run: &RunId,
    shown: &str,
    edited: &str,
) -> Result<Run, Refusal> {
    let original = engine.plan(run)?;
    if digest(yaml(&original)) != shown {
        return Err(Refusal::input(
            "The plan has changed since you began to edit it, so nothing was saved. Copy what you \
             need, and press Discard edits to see it as it is now",
        ));
    }
    let edited = cohort_config::yaml::parse(edited, "the plan").map_err(Refusal::input)?;
    Ok(engine.edit_plan(run, &original, edited).await?)
}
