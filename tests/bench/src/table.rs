//! The Markdown table.

use std::fmt::{self, Display};
use std::time::Duration;

pub const HEADER: &str = "| Measure | Figure | Baseline | Ratio | Target |\n| --- | --- | --- | --- | --- |";

#[derive(Clone, Copy)]
pub enum Figure {
    Time(Duration),
    Bytes(usize),
    Memory(u64),
    PerSecond(f64),
    Count(usize),
}

/// The ratio is the figure over the baseline.
#[derive(Clone, Copy)]
pub enum Target {
    TimesFaster(f64),
    RatioAtMost(f64),
    RatioAtLeast(f64),
    AtMost(Figure),
}

pub struct Row {
    measure: String,
    figure: Figure,
    baseline: Option<(&'static str, Figure)>,
    target: Option<Target>,
}

impl Row {
    pub fn new(measure: impl Into<String>, figure: impl Into<Figure>) -> Self {
        Self { measure: measure.into(), figure: figure.into(), baseline: None, target: None }
    }

    pub fn against(self, name: &'static str, baseline: impl Into<Figure>) -> Self {
        self.against_any(name, Some(baseline))
    }

    pub fn against_any(self, name: &'static str, baseline: Option<impl Into<Figure>>) -> Self {
        Self { baseline: baseline.map(|figure| (name, figure.into())), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        self.baseline.map(|(_, baseline)| self.figure.amount() / baseline.amount())
    }

    fn verdict(&self, target: Target) -> &'static str {
        let is_met = match target {
            Target::TimesFaster(times) => self.ratio().map(|ratio| ratio <= 1.0 / times),
            Target::RatioAtMost(limit) => self.ratio().map(|ratio| ratio <= limit),
            Target::RatioAtLeast(limit) => self.ratio().map(|ratio| ratio >= limit),
            Target::AtMost(limit) => Some(self.figure.amount() <= limit.amount()),
        };
        is_met.map_or("no baseline", |is_met| if is_met { "met" } else { "**missed**" })
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let baseline = self.baseline.map(|(name, figure)| format!("{name}: {figure}"));
        let ratio = self.ratio().map(|ratio| match self.figure {
            Figure::Time(_) if ratio < 0.67 => format!("{:.1}x faster", 1.0 / ratio),
            _ => format!("{ratio:.2}x"),
        });
        let target = self.target.map(|target| format!("{target}: {}", self.verdict(target)));
        let [baseline, ratio, target] = [baseline, ratio, target].map(Option::unwrap_or_default);
        write!(out, "| {} | {} | {baseline} | {ratio} | {target} |", self.measure, self.figure)
    }
}

impl Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimesFaster(times) => write!(out, "{times}x faster"),
            Self::RatioAtMost(limit) => write!(out, "≤ {limit}x"),
            Self::RatioAtLeast(limit) => write!(out, "≥ {limit}x"),
            Self::AtMost(limit) if limit.amount() == 0.0 => write!(out, "none"),
            Self::AtMost(limit) => write!(out, "≤ {limit}"),
        }
    }
}

impl Figure {
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(count) | Self::Count(count) => count as f64,
            Self::Memory(bytes) => bytes as f64,
            Self::PerSecond(rate) => rate,
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = self.amount();
        match self {
            Self::Time(_) if amount >= 1.0 => write!(out, "{amount:.2} s"),
            Self::Time(_) if amount >= 0.01 => write!(out, "{:.0} ms", amount * 1e3),
            Self::Time(_) => write!(out, "{:.1} ms", amount * 1e3),
            Self::Bytes(_) => write!(out, "{} B", grouped(amount)),
            Self::Memory(_) => write!(out, "{} MB", grouped(amount / 1e6)),
            Self::PerSecond(_) => write!(out, "{}/s", grouped(amount)),
            Self::Count(_) => write!(out, "{}", grouped(amount)),
        }
    }
}

fn grouped(amount: f64) -> String {
    match amount.round() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", grouped((large / 1000) as f64), large % 1000),
    }
}
