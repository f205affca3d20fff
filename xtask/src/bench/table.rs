//! The results, as Markdown.

use std::fmt;

#[derive(Default)]
pub(super) struct Table {
    lines: Vec<String>,
    /// Further tables, which follow the main one.
    pub(super) details: String,
}

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Seconds(f64),
    Mebibytes(f64),
    /// A share of one core.
    Load(f64),
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The baseline is at least this many times Cohort's figure.
    Beats(f64),
    /// Cohort's figure is at most this many times the baseline.
    Within(f64),
    /// The line is there to compare, and has no target.
    None,
}

impl Table {
    pub(super) fn compare(
        &mut self,
        work: &str,
        cohort: Figure,
        (name, baseline): (&str, Figure),
        target: Target,
    ) {
        let gain = baseline.value() / cohort.value();
        let (ratio, target) = match target {
            Target::Beats(least) => (
                format!("{gain:.2}x less"),
                Some((format!("{least}x less"), gain >= least)),
            ),
            Target::Within(most) => (
                format!("{:.2}x", gain.recip()),
                Some((format!("within {most}x"), gain.recip() <= most)),
            ),
            Target::None if gain < 1.0 => (format!("{:.2}x", gain.recip()), None),
            Target::None => (format!("{gain:.2}x less"), None),
        };
        let baseline = format!("{name}: {baseline}");
        self.add([work, &cohort.to_string(), &baseline, &ratio], target);
    }

    pub(super) fn limit(&mut self, work: &str, cohort: Figure, limit: Figure) {
        let target = (format!("{limit} or less"), cohort.value() <= limit.value());
        self.add([work, &cohort.to_string(), "", ""], Some(target));
    }

    /// Adds the work, Cohort's figure, the baseline and the ratio, with a target and whether it is met.
    pub(super) fn add(&mut self, cells: [&str; 4], target: Option<(String, bool)>) {
        let (target, result) = target.map_or_else(Default::default, |(target, is_met)| {
            (target, verdict(is_met))
        });
        let line = format!("| {} | {target} | {result} |", cells.join(" | "));
        eprintln!("{line}");
        self.lines.push(line);
    }
}

pub(super) fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**not met**" }
}

impl Figure {
    fn value(self) -> f64 {
        let (Self::Seconds(value) | Self::Mebibytes(value) | Self::Load(value)) = self;
        value
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(time) if time >= 1.0 => write!(out, "{time:.2} s"),
            Self::Seconds(time) if time >= 0.01 => write!(out, "{:.0} ms", time * 1e3),
            Self::Seconds(time) => write!(out, "{:.2} ms", time * 1e3),
            Self::Mebibytes(size) => write!(out, "{size:.0} MiB"),
            Self::Load(share) => write!(out, "{:.2}% of a core", share * 100.0),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "| Work | Cohort | Baseline | Ratio | Target | Result |"
        )?;
        writeln!(out, "|---|---|---|---|---|---|")?;
        writeln!(out, "{}", self.lines.join("\n"))?;
        out.write_str(&self.details)
    }
}
