//! Finds everything that is wrong with a plan, in one pass.

use std::{collections::HashSet, fmt};

use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Card, OrgNode, PathSet, Plan, graph::Graph};
use crate::text::list;

/// The most tasks that a run can hold.
pub const MAX_TASKS: usize = 50_000;
const MAX_PROMPT_BYTES: usize = 1 << 20;
const MAX_PATTERNS: usize = 1_000;
const MAX_ORG_DEPTH: usize = 20;
const SHOWN_PROBLEMS: usize = 30;

/// What is wrong with a plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub struct PlanErrors {
    /// Groups of tasks that wait on each other.
    #[schemars(with = "Vec<Vec<String>>")]
    pub cycles: Vec<Vec<TaskId>>,
    /// Dependencies on tasks that do not exist.
    pub dangling_deps: Vec<DanglingDependency>,
    /// Every other problem, each with its key and its fix.
    pub issues: Vec<String>,
}

/// A task's dependencies that do not exist.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DanglingDependency {
    /// The task that names them.
    #[schemars(with = "String")]
    pub task_id: TaskId,
    /// The ids that it names.
    #[schemars(with = "Vec<String>")]
    pub missing: Vec<TaskId>,
}

impl PlanErrors {
    pub(crate) fn issue(text: impl Into<String>) -> Self {
        Self {
            issues: vec![text.into()],
            ..Self::default()
        }
    }

    /// Succeeds if there is no problem.
    pub fn into_result(self) -> Result<(), Self> {
        if self == Self::default() {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl fmt::Display for PlanErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = self.cycles.iter().map(|ids| {
            format!(
                "dependsOn forms a cycle among {}. Remove one of those dependencies",
                list(ids)
            )
        });
        let dangling = self.dangling_deps.iter().map(|dangling| {
            format!(
                "task {}: dependsOn names the unknown task {}. Add it or correct the id",
                dangling.task_id,
                list(&dangling.missing)
            )
        });
        let mut problems = cycles.chain(dangling).chain(self.issues.iter().cloned());
        write!(formatter, "the plan is not valid:")?;
        problems
            .by_ref()
            .take(SHOWN_PROBLEMS)
            .try_for_each(|problem| write!(formatter, "\n- {problem}"))?;
        match problems.count() {
            0 => Ok(()),
            more => write!(formatter, "\n- and {more} more"),
        }
    }
}

impl Plan {
    /// Checks this plan as an addition to `board`, which is what its run holds already.
    /// `suites` are the names of the project's own suites.
    pub fn validate(&self, board: &Plan, suites: &[&str]) -> Result<(), PlanErrors> {
        if self.tasks.is_empty() {
            return Err(PlanErrors::issue(
                "tasks is empty. Give at least one task with an id and a prompt",
            ));
        }
        if self.tasks.len() + board.tasks.len() > MAX_TASKS {
            return Err(PlanErrors::issue(format!(
                "a run holds at most {MAX_TASKS} tasks. Split the plan"
            )));
        }
        let mut errors = PlanErrors::default();
        let cards: Vec<&Card> = board.tasks.iter().chain(&self.tasks).collect();
        let mut ids = HashSet::new();
        for card in cards.iter().filter(|card| !ids.insert(&card.id)) {
            errors.issues.push(format!(
                "task {}: duplicate id. Give each task an id of its own",
                card.id
            ));
        }
        let cycles = Graph::new(&cards).cycles().into_iter();
        errors.cycles = cycles
            .map(|cycle| cycle.iter().map(|&at| cards[at].id.clone()).collect())
            .collect();

        let both = || [board, self].into_iter();
        let declared = Declared {
            contracts: both()
                .flat_map(|plan| &plan.contracts)
                .map(|contract| contract.id.as_str())
                .collect(),
            domains: both()
                .flat_map(|plan| &plan.domains)
                .map(|domain| domain.id.as_str())
                .collect(),
            suites: both()
                .flat_map(|plan| plan.suites.keys())
                .map(String::as_str)
                .chain(suites.iter().copied())
                .collect(),
        };
        for card in &self.tasks {
            let missing: Vec<_> = card
                .depends_on
                .iter()
                .filter(|id| !ids.contains(id))
                .cloned()
                .collect();
            if !missing.is_empty() {
                errors.dangling_deps.push(DanglingDependency {
                    task_id: card.id.clone(),
                    missing,
                });
            }
            errors.issues.extend(
                declared
                    .card_issues(card)
                    .into_iter()
                    .map(|issue| format!("task {}: {issue}", card.id)),
            );
        }
        errors.issues.extend(self.surrounding_issues(&declared));
        errors.into_result()
    }

    fn surrounding_issues(&self, declared: &Declared) -> Vec<String> {
        let mut issues = Vec::new();
        let contracts = self
            .contracts
            .iter()
            .map(|contract| ("contracts", &contract.id));
        let domains = self.domains.iter().map(|domain| ("domains", &domain.id));
        let mut seen = HashSet::new();
        for (key, id) in contracts
            .chain(domains)
            .filter(|entry| !seen.insert(*entry))
        {
            issues.push(format!(
                "{key}: duplicate id {id:?}. Give each an id of its own"
            ));
        }
        for domain in &self.domains {
            let unknown = undeclared(
                "dependsOn",
                &domain.depends_on,
                &declared.domains,
                "domains",
            );
            issues.extend(unknown.map(|issue| format!("domain {}: {issue}", domain.id)));
        }
        for (name, checks) in &self.suites {
            if checks.is_empty() {
                issues.push(format!("suites.{name} is empty. Give at least one check"));
            }
            issues.extend(
                checks
                    .iter()
                    .filter_map(|check| check.problem())
                    .map(|problem| format!("suites.{name}: {problem}")),
            );
        }
        if self
            .org_chart
            .as_ref()
            .is_some_and(|chart| chart.root.is_deeper_than(MAX_ORG_DEPTH))
        {
            issues.push(format!(
                "orgChart is more than {MAX_ORG_DEPTH} levels deep. Flatten it"
            ));
        }
        issues
    }
}

struct Declared<'a> {
    contracts: HashSet<&'a str>,
    domains: HashSet<&'a str>,
    suites: HashSet<&'a str>,
}

impl Declared<'_> {
    fn card_issues(&self, card: &Card) -> Vec<String> {
        let mut issues = Vec::new();
        if card.prompt.trim().is_empty() || card.prompt.len() > MAX_PROMPT_BYTES {
            issues.push("prompt must say what to do, in at most 1 MiB".to_owned());
        }
        if card.file_ownership.len() > MAX_PATTERNS {
            issues.push(format!(
                "fileOwnership has more than {MAX_PATTERNS} entries. Name folders instead"
            ));
        } else if let Err(error) = PathSet::new(&card.file_ownership) {
            issues.push(format!("fileOwnership: {error}"));
        }
        // With no contracts declared, a card's may be in project memory, which its prompt has too.
        if !self.contracts.is_empty() {
            issues.extend(undeclared(
                "contractRefs",
                &card.contract_refs,
                &self.contracts,
                "contracts",
            ));
        }
        issues.extend(undeclared(
            "checkSuites",
            &card.check_suites,
            &self.suites,
            "suites",
        ));
        // With no domains declared, a card's domain is a free label.
        if !self.domains.is_empty() {
            issues.extend(undeclared(
                "domain",
                card.domain.as_slice(),
                &self.domains,
                "domains",
            ));
        }
        issues
    }
}

fn undeclared<'a>(
    key: &'a str,
    names: &'a [String],
    known: &'a HashSet<&str>,
    section: &'a str,
) -> impl Iterator<Item = String> + 'a {
    let unknown = names.iter().filter(|name| !known.contains(name.as_str()));
    unknown.map(move |name| {
        format!(
            "{key} names {name:?}, which is undeclared. Correct it, or declare it under {section}"
        )
    })
}

impl OrgNode {
    fn is_deeper_than(&self, levels: usize) -> bool {
        levels == 0
            || self
                .children
                .iter()
                .any(|child| child.is_deeper_than(levels - 1))
    }
}
