//! Where the kills fell, and what the runs went through.

use std::{collections::BTreeMap, fmt};

use super::aim::MOMENTS;

#[derive(Default)]
pub(super) struct Tally {
    kills: BTreeMap<String, usize>,
    /// In the order in which they were first counted.
    figures: Vec<(&'static str, usize)>,
}

impl Tally {
    pub(super) fn add_kill(&mut self, point: String) {
        *self.kills.entry(point).or_default() += 1;
    }

    pub(super) fn add(&mut self, figure: &'static str, count: usize) {
        match self.figures.iter_mut().find(|(name, _)| *name == figure) {
            Some((_, total)) => *total += count,
            None => self.figures.push((figure, count)),
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        for (point, count) in other.kills {
            *self.kills.entry(point).or_default() += count;
        }
        for (figure, count) in other.figures {
            self.add(figure, count);
        }
    }

    pub(super) fn kills(&self) -> usize {
        self.kills.values().sum()
    }

    pub(super) fn kills_at(&self, point: &str) -> usize {
        self.kills.get(point).copied().unwrap_or_default()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = BTreeMap::new();
        writeln!(out, "Kills")?;
        for (point, count) in &self.kills {
            match point.split_once(" git ") {
                Some((_, step)) => {
                    let at = |moment| self.kills_at(&format!("{moment} git {step}"));
                    steps.insert(step, MOMENTS.map(at));
                }
                None => writeln!(out, "{count:>6}  {point}")?,
            }
        }
        writeln!(out, "\n{}  git call", MOMENTS.join("  "))?;
        for (step, [before, during, after]) in steps {
            writeln!(out, "{before:>6}  {during:>6}  {after:>5}  {step}")?;
        }
        writeln!(out)?;
        for (figure, count) in &self.figures {
            writeln!(out, "{count:>6}  {figure}")?;
        }
        Ok(())
    }
}
