//! A bar chart with one bar a day.

use askama::Template;
use time::Date;

use super::format;

const HEIGHT: i64 = 100;

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub(crate) struct Chart {
    title: &'static str,
    noun: &'static str,
    days: Vec<(Date, i64)>,
    peak: i64,
}

impl askama::filters::HtmlSafe for Chart {}

impl Chart {
    pub(crate) fn new(title: &'static str, noun: &'static str, days: Vec<(Date, i64)>) -> Self {
        let peak = days.iter().map(|(_, value)| *value).max().unwrap_or(0);
        Self { title, noun, days, peak }
    }

    fn total(&self) -> i64 {
        self.days.iter().map(|(_, value)| value).sum()
    }

    /// Any use at all gets a bar that can be seen.
    fn height(&self, value: &i64) -> i64 {
        if *value == 0 { 0 } else { (value * HEIGHT / self.peak).max(2) }
    }
}
