//! A review for a person at a terminal. It reads the same without colour.

use anstyle::{AnsiColor, Style};
use plori_review::text::{clip, clip_middle, count, for_terminal, one_line};
use plori_review::{Evidence, Finding, Outcome, Proof, ReviewResult, Severity, Side, TrialOutcome};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

const CODE_LINE_BYTES: usize = 240;
const OUTPUT_BYTES: usize = 1500;
const SKIPPED_SHOWN: usize = 10;

/// All text passes through `line`, so no escape code but ours reaches the terminal.
#[derive(Default)]
struct Page(String);

pub fn render(result: &ReviewResult) -> String {
    let mut page = Page::default();
    result.findings.iter().for_each(|finding| page.finding(finding));
    if result.outcome == Outcome::Succeeded {
        page.verdict(result);
    }
    page.block("", YELLOW, &result.notices.iter().map(|notice| one_line(notice) + "\n").collect::<String>());
    let skipped = &result.coverage.skipped;
    for file in skipped.iter().take(SKIPPED_SHOWN) {
        page.line(&[(DIM, &format!("Not reviewed: {} ({})", file.path, file.reason))]);
    }
    if skipped.len() > SKIPPED_SHOWN {
        page.line(&[(
            DIM,
            &format!("Not reviewed: {} more. `--format json` lists all.", skipped.len() - SKIPPED_SHOWN),
        )]);
    }
    page.0
}

impl Page {
    fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            self.0 += &format!("{style}{}{style:#}", for_terminal(&text.replace('\n', " ")));
        }
        self.0.push('\n');
    }

    fn block(&mut self, margin: &str, style: Style, text: &str) {
        text.trim_end().lines().for_each(|line| self.line(&[(DIM, margin), (style, line)]));
    }

    fn heading(&mut self, text: &str) {
        self.line(&[]);
        self.line(&[(BOLD, text)]);
    }

    fn finding(&mut self, finding: &Finding) {
        let colour = match finding.severity {
            Severity::High => RED,
            Severity::Medium => YELLOW,
            Severity::Low | Severity::Suggestion => CYAN,
        };
        self.line(&[(colour.bold(), finding.severity.name()), (BOLD, &format!(": {}", one_line(&finding.title)))]);
        let evidence = match (finding.evidence, finding.fix_verified) {
            (Evidence::Traced, _) => "traced, not run",
            (Evidence::Reproduced, false) => "reproduced",
            (Evidence::Reproduced, true) => "reproduced, fix verified",
        };
        let side = if finding.side == Side::Old { "before the change; " } else { "" };
        let facts = format!(" ({side}{evidence}; {} confidence)", finding.confidence.name());
        self.line(&[(DIM, "  --> "), (CYAN, &finding.place()), (DIM, &facts)]);
        self.excerpt(finding, colour);
        self.line(&[]);
        self.block("", PLAIN, &finding.body);
        if let Some(suggestion) = &finding.suggestion {
            self.heading("Fix: replace the marked lines with");
            self.block("", GREEN, suggestion);
        }
        finding.proof.iter().for_each(|proof| self.proof(proof));
        self.line(&[]);
    }

    fn excerpt(&mut self, finding: &Finding, colour: Style) {
        let numbers = finding.excerpt.iter().filter_map(|line| line.number(finding.side));
        let width = numbers.max().unwrap_or(0).to_string().len().max(3);
        for line in &finding.excerpt {
            let number = line.number(finding.side).map(|number| number.to_string()).unwrap_or_default();
            let style = match line.sign() {
                '+' => GREEN,
                '-' => RED,
                _ => PLAIN,
            };
            let code = format!("{} {}", line.sign(), clip(&line.text, CODE_LINE_BYTES));
            let mark = if finding.covers(line) { ">" } else { " " };
            self.line(&[(colour.bold(), mark), (DIM, &format!(" {number:>width$} |")), (style, code.trim_end())]);
        }
    }

    fn proof(&mut self, proof: &Proof) {
        self.heading("Reproducer, to paste at the top of the checkout:");
        self.block("", CYAN, &proof.repro.script());
        self.line(&[]);
        for trial in &proof.trials {
            let style = match trial.outcome {
                TrialOutcome::Passed => GREEN,
                TrialOutcome::Failed => RED,
                TrialOutcome::Unsteady | TrialOutcome::CannotStart => YELLOW,
            };
            let exit = trial.exit_code.map(|code| format!(" (exit {code})")).unwrap_or_default();
            self.line(&[
                (PLAIN, trial.revision.label()),
                (PLAIN, ", it "),
                (style, trial.outcome.label()),
                (DIM, &exit),
            ]);
            if trial.outcome != TrialOutcome::Passed {
                self.block("  | ", DIM, &clip_middle(trial.output.trim_start_matches('\n'), OUTPUT_BYTES));
            }
        }
    }

    fn verdict(&mut self, result: &ReviewResult) {
        if let Some(note) = &result.optional_note {
            self.line(&[(BOLD, "Optional: "), (PLAIN, &one_line(note))]);
            self.line(&[]);
        }
        let (style, verdict) = match result.findings.len() {
            0 => (GREEN.bold(), "No actionable findings.".into()),
            findings => (BOLD, format!("{}.", count(findings, "finding"))),
        };
        let usage = &result.usage;
        let tokens = usage.input_tokens.zip(usage.output_tokens);
        let tokens = tokens.map(|(input, output)| format!(", {} tokens", input.saturating_add(output)));
        let work = format!(
            " Reviewed {} with {}{}{}.",
            count(result.coverage.reviewed.len(), "file"),
            count(usage.requests as usize, "model request"),
            tokens.unwrap_or_default(),
            usage.cost_usd.map(|cost| format!(", ${cost:.2}")).unwrap_or_default(),
        );
        self.line(&[(style, &verdict), (DIM, &work)]);
        if result.fails_check {
            self.line(&[(RED, "A finding is of high severity, and fail-on-high is set.")]);
        }
    }
}
