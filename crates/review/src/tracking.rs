//! Follows a finding's code from one push to the next. It needs neither commit's history, so force-pushes do no harm.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::diff::{Hunk, Line};
use crate::text::{clip, one_line};
use crate::{Finding, FindingState, Lines, Side, Source};

const EXCERPT_CONTEXT: u32 = 4;
const EXCERPT_MAX_LINES: usize = 60;
/// How far a rewritten line is looked for, and how like its old self it must be.
const REWRITE_REACH: u32 = 200;
const REWRITE_LIKENESS: f64 = 0.5;

/// A finding with what is needed to find its code again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedFinding {
    pub finding: Finding,
    /// The code on the finding's lines.
    pub quote: String,
    /// The lines just above and below, which tell copies of the quote apart.
    pub above: String,
    pub below: String,
    /// How often the file held the quote. If that drops, the copy that went may be this one.
    #[serde(default)]
    pub copies: usize,
    /// Once closed: the commit that fixed it, or the maintainer's reason.
    pub closed_by: Option<String>,
}

impl TrackedFinding {
    /// `source` is the file on the finding's side, and `hunks` its patch, if it has one.
    pub fn new(finding: Finding, source: &Source, hunks: &[Hunk]) -> Self {
        let lines = finding.lines();
        let (quote, above, below) = Default::default();
        let mut tracked = Self { finding, quote, above, below, copies: 0, closed_by: None };
        tracked.place(lines, source, hunks);
        tracked
    }

    pub fn close(&mut self, state: FindingState, closed_by: String) {
        self.finding.state = state;
        self.closed_by = Some(closed_by);
    }

    pub fn is_quoted_in(&self, source: &Source) -> bool {
        !self.copies_in(source).is_empty()
    }

    /// Moves the finding to where its code is in `source`, and says whether that code is unchanged.
    pub fn follow(&mut self, source: &Source, hunks: &[Hunk]) -> bool {
        let copies = self.copies_in(source);
        let best_copy = copies.iter().max_by_key(|lines| (self.neighbours_kept(source, lines), self.closeness(lines)));
        let intact = best_copy.filter(|_| copies.len() >= self.copies);
        let lines = intact
            .cloned()
            .or_else(|| self.between_neighbours(source, &copies))
            .or_else(|| best_copy.cloned())
            .unwrap_or_else(|| self.most_alike(source));
        let was_removed = self.finding.side == Side::Old && self.is_on_removed_code();
        self.place(lines, source, hunks);
        intact.is_some() && (!was_removed || self.is_on_removed_code())
    }

    fn is_on_removed_code(&self) -> bool {
        self.finding.excerpt.iter().any(|line| line.new.is_none() && self.finding.covers(line))
    }

    fn place(&mut self, lines: Lines, source: &Source, hunks: &[Hunk]) {
        (self.finding.line, self.finding.end_line) = (*lines.start(), *lines.end());
        self.above = source.line(lines.start() - 1).to_owned();
        self.below = source.line(lines.end() + 1).to_owned();
        self.quote = source.text(lines);
        self.copies = self.copies_in(source).len();
        self.finding.excerpt = excerpt(&self.finding, source, hunks);
    }

    fn copies_in(&self, source: &Source) -> Vec<Lines> {
        let quoted: Vec<&str> = self.quote.split('\n').collect();
        let extent = quoted.len() as u32 - 1;
        let is_copy = |start: &u32| quoted.iter().zip(*start..).all(|(text, number)| source.line(number) == *text);
        (1..=source.line_count().saturating_sub(extent)).filter(is_copy).map(|start| start..=start + extent).collect()
    }

    fn neighbours_kept(&self, source: &Source, lines: &Lines) -> u8 {
        u8::from(source.line(lines.start() - 1) == self.above) + u8::from(source.line(lines.end() + 1) == self.below)
    }

    fn closeness(&self, lines: &Lines) -> std::cmp::Reverse<u32> {
        std::cmp::Reverse(lines.start().abs_diff(self.finding.line))
    }

    /// Rewritten code between the same two lines as before.
    fn between_neighbours(&self, source: &Source, copies: &[Lines]) -> Option<Lines> {
        if self.above.trim().is_empty() && self.below.trim().is_empty() {
            return None;
        }
        let longest = self.finding.end_line - self.finding.line + 5;
        let starts = (1..=source.line_count()).filter(|start| source.line(start - 1) == self.above);
        let spans = starts.filter_map(|start| {
            let mut ends = start..=source.line_count().min(start + longest);
            ends.find(|end| source.line(end + 1) == self.below).map(|end| start..=end)
        });
        let copies: HashSet<&Lines> = copies.iter().collect();
        spans.filter(|span| !copies.contains(span)).max_by_key(|span| self.closeness(span))
    }

    /// The line most like the quote's first, or failing that the same line number.
    fn most_alike(&self, source: &Source) -> Lines {
        let comparable = |text: &str| one_line(&clip(text, 200));
        let first = comparable(self.quote.lines().next().unwrap_or_default());
        let reach = self.finding.line.saturating_sub(REWRITE_REACH)..=self.finding.line + REWRITE_REACH;
        let likeness =
            source.numbered(reach).map(|(number, text)| (strsim::sorensen_dice(&first, &comparable(text)), number));
        let best = likeness.filter(|(score, _)| *score >= REWRITE_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
        let line = best.map_or(self.finding.line.min(source.line_count()).max(1), |(_, number)| number);
        line..=line
    }
}

/// The diff around a finding, or the plain code where the diff does not reach it.
fn excerpt(finding: &Finding, source: &Source, hunks: &[Hunk]) -> Vec<Line> {
    let context = EXCERPT_CONTEXT as usize;
    let from_diff = hunks.iter().find_map(|hunk| {
        let first = hunk.lines.iter().position(|line| finding.covers(line))?;
        let last = hunk.lines.iter().rposition(|line| finding.covers(line))?;
        Some(&hunk.lines[first.saturating_sub(context)..hunk.lines.len().min(last + context + 1)])
    });
    let shown = |old: Option<u32>, new: Option<u32>, text: &str| Line { old, new, text: clip(text, 400).into_owned() };
    match from_diff {
        Some(lines) => lines.iter().take(EXCERPT_MAX_LINES).map(|line| shown(line.old, line.new, &line.text)).collect(),
        None => source
            .numbered(finding.line.saturating_sub(EXCERPT_CONTEXT)..=finding.end_line + EXCERPT_CONTEXT)
            .take(EXCERPT_MAX_LINES)
            .map(|(number, text)| shown(Some(number), Some(number), text))
            .collect(),
    }
}
