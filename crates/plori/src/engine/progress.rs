//! What a review is doing, on standard error: a live line on a terminal, and plain lines elsewhere.

use std::io::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use plori_review::text::{clip, count, for_terminal, one_line};
use plori_review::{Event, Step};

pub struct Progress {
    live: ProgressBar,
    is_quiet: bool,
    step: Option<Step>,
}

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3.dim} {prefix:.bold} {wide_msg:.dim}");
        let live = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let live = live.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
        if !live.is_hidden() {
            live.enable_steady_tick(Duration::from_millis(100));
        }
        Self { live, is_quiet, step: None }
    }

    pub fn say(&self, text: &str) {
        if !self.is_quiet {
            self.print(Style::new(), text);
        }
    }

    pub fn warn(&self, text: &str) {
        self.print(AnsiColor::Yellow.on_default(), &format!("warning: {text}"));
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Step { step } if self.step.replace(*step) != Some(*step) => self.start(*step),
            Event::Planned { files, bundles } if *files > 0 => {
                self.say(&format!("Reviewing {} in {}", count(*files, "file"), count(*bundles, "conversation")));
            }
            Event::ToolStarted { tool, input, .. } => self.live.set_message(safe_line(&format!("{tool} {input}"))),
            Event::Command { purpose, exit_code, duration_ms, .. } => {
                let ending = exit_code.map_or("was stopped".into(), |code| format!("exited with {code}"));
                self.say(&format!("  {purpose} {ending} after {:.1} s", *duration_ms as f64 / 1000.0));
            }
            Event::Verdict { title, confirmed, .. } => {
                self.say(&format!("  {}: {title}", if *confirmed { "confirmed" } else { "rejected" }));
            }
            _ => {}
        }
    }

    fn start(&self, step: Step) {
        let label = match step {
            Step::Fetch | Step::Plan => "Reading the change",
            Step::Review => "Reviewing",
            Step::Prove => "Running reproducers",
            Step::Judge => "Judging findings",
        };
        self.live.set_prefix(label);
        self.live.set_message("");
        if self.live.is_hidden() && matches!(step, Step::Prove | Step::Judge) {
            self.say(label);
        }
    }

    fn print(&self, style: Style, text: &str) {
        // A closed terminal must not stop the clean-up that follows.
        let _ = self.live.suspend(|| writeln!(anstream::stderr(), "{style}{}{style:#}", safe_line(text)));
    }
}

fn safe_line(text: &str) -> String {
    let indent = &text[..text.len() - text.trim_start_matches(' ').len()];
    for_terminal(&format!("{indent}{}", clip(&one_line(text), 1000)))
}
