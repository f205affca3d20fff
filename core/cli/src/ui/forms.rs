//! The forms that steer a run.
//!
//! The script adds a form's named fields to the order in its `data-form`. Once a person has typed
//! in a `data-draft` part, refreshes leave it alone, and it follows its key from view to view.

use cohort_engine::{Mode, RunId};
use cohort_report::Report;
use cohort_worker::TaskId;
use maud::{Markup, html};

use super::actions::{Action, order, whom};

/// Whether the run takes notes and changes of plan.
pub(super) fn is_steerable(report: &Report) -> bool {
    report.mode == Mode::Automatic && !matches!(report.state, "landed" | "cancelled")
}

/// `key` must be unique on the page.
pub(super) fn form(
    run: &RunId,
    key: &str,
    action: Action,
    fields: Markup,
    buttons: Markup,
) -> Markup {
    let key = format!("{run}/{key}");
    html! {
        form data-key=(key) data-form=(order(run, action)) {
            div.fields data-draft=(key) { (fields) }
            div.controls { (buttons) }
            output.prose data-outcome=(key) {}
        }
    }
}

/// A note for a task's agent, or else for the planner.
pub(super) fn tell(run: &RunId, task: Option<&TaskId>, label: &str, hint: &str) -> Markup {
    let key = task.map_or("planner".to_owned(), |task| format!("tell/{task}"));
    let action = Action::Tell {
        task: task.cloned(),
        text: String::new(),
    };
    let note =
        html! { textarea name="text" rows="1" required aria-label={ "Note for " (whom(task)) } {} };
    html! {
        div.note {
            p.quiet { (hint) }
            (form(run, &key, action, note, html! { button { (label) } }))
        }
    }
}

/// A diff whose lines take comments, and the form that gathers them. `task` is whose diff it is.
pub(super) fn commentable(run: &RunId, task: Option<&TaskId>, diff: Markup) -> Markup {
    let key = task.map_or("comments".to_owned(), |task| format!("comments/{task}"));
    let action = Action::Comment {
        task: task.cloned(),
        comments: Vec::new(),
    };
    let send = html! { button.primary { "Send the comments" } };
    html! {
        div data-commentable {
            p.how.quiet { "To comment on a line, click its margin, or Tab to it and press Enter." }
            (diff)
            (form(run, &key, action, html! {}, send))
        }
    }
}
