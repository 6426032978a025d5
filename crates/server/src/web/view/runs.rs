//! A run in a few words, and lists of runs.

use askama::Template;
use plori_store::dashboard::RunRow;

use super::format;

#[derive(Template)]
#[template(path = "parts/runs.html")]
pub(crate) struct RunList {
    pub runs: Vec<RunRow>,
    pub name_repositories: bool,
}

impl askama::filters::HtmlSafe for RunList {}

pub(crate) trait RunView {
    /// The class and the words of its badge.
    fn badge(&self) -> (&'static str, String);
    fn heading(&self) -> String;
    fn short_head(&self) -> &str;
    fn href(&self) -> String;
}

impl RunView for RunRow {
    fn badge(&self) -> (&'static str, String) {
        let (tone, words) = match (self.status.as_str(), self.cause.as_deref()) {
            ("queued", _) => ("busy", "Queued"),
            ("running", _) => ("busy", "Running"),
            ("failed", _) => ("bad", "Failed"),
            ("cancelled", Some("user_stop")) => ("plain", "Stopped"),
            ("cancelled", Some("superseded")) => ("plain", "Superseded"),
            ("cancelled", _) => ("plain", "Cancelled"),
            _ if self.outcome.as_deref() == Some("skipped") => ("plain", "Skipped"),
            _ if self.command == "summary" => ("info", "Summary"),
            _ if self.command == "dismiss" => ("plain", "Dismissal"),
            _ => match self.open_findings {
                Some(0) => ("good", "No findings"),
                Some(open) => return ("warn", format::count(open, "finding")),
                None => ("plain", "Completed"),
            },
        };
        (tone, words.to_owned())
    }

    fn heading(&self) -> String {
        match (self.title.trim(), self.pull_number) {
            ("", Some(number)) => format!("Pull request {number}"),
            ("", None) => format!("Commit {}", self.short_head()),
            (title, _) => title.to_owned(),
        }
    }

    fn short_head(&self) -> &str {
        self.head_sha.get(..7).unwrap_or(&self.head_sha)
    }

    fn href(&self) -> String {
        format!("/agent/{}?session={}&run={}", self.agent_id, self.session_id, self.id)
    }
}
