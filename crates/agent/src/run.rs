//! What the steps of one run share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use plori_llm::Client;
use plori_review::settings::{AgentMode, Settings};
use plori_review::text::one_line;
use plori_review::{Event, Failure, Report, Side, Source};
use plori_workspace::{Lab, LabPlan, SetupReport, Workspace};
use tokio::sync::Semaphore;

use crate::Job;
use crate::change::Change;
use crate::transcript::Transcript;

const PARALLEL_CONVERSATIONS: usize = 6;
const PARALLEL_PROOFS: usize = 2;
const MAX_NOTES: usize = 5;
const MAX_NOTE_CHARACTERS: usize = 400;

pub(crate) struct Run {
    pub workspace: Workspace,
    pub job: Job,
    pub settings: Settings,
    pub change: Change,
    pub instructions: String,
    pub client: Client,
    pub transcript: Transcript,
    pub deadline: Instant,
    pub shared: Shared,
}

/// What changes while conversations run side by side.
pub(crate) struct Shared {
    pub conversations: Semaphore,
    pub proofs: Semaphore,
    lab: OnceLock<Option<Lab>>,
    tools_rejected: AtomicBool,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            conversations: Semaphore::new(PARALLEL_CONVERSATIONS),
            proofs: Semaphore::new(PARALLEL_PROOFS),
            lab: OnceLock::new(),
            tools_rejected: AtomicBool::new(false),
        }
    }
}

impl Run {
    pub fn uses_tools(&self) -> bool {
        self.settings.agent_mode == AgentMode::Auto && !self.shared.tools_rejected.load(Ordering::Relaxed)
    }

    pub fn give_up_tools(&self) {
        self.shared.tools_rejected.store(true, Ordering::Relaxed);
        self.notice("The model rejected tools, so the diff was reviewed in single shots, without tools.".into());
    }

    /// The first call starts checkout and set-up in the background. `None` where there is no sandbox.
    pub fn lab(&self) -> Option<&Lab> {
        self.shared.lab.get_or_init(|| self.open_lab()).as_ref()
    }

    /// Lets trusted set-up carry on after the run, so that the next one starts warm.
    pub fn release_lab(&self) {
        if let Some(Some(lab)) = self.shared.lab.get() {
            lab.finish();
        }
    }

    fn open_lab(&self) -> Option<Lab> {
        let plan = LabPlan {
            head: self.job.request.head_sha.clone(),
            merge_base: self.change.merge_base.clone(),
            head_trusted: self.job.head_trusted,
            setup: self.settings.setup.as_ref().map(|script| script.0.clone()),
            services: self
                .settings
                .services
                .as_ref()
                .map(|script| script.0.clone())
                .filter(|script| !script.is_empty()),
            env: self.settings.env.clone(),
            changed_paths: self.change.files.iter().map(|file| file.path.clone()).collect(),
        };
        let transcript = self.transcript.clone();
        let lab = self.workspace.lab(plan, move |report| record_setup(&transcript, report));
        if lab.is_none() {
            self.notice("There is no sandbox on this machine, so no command or reproducer was run.".into());
        }
        lab
    }

    pub fn setup_problem(&self) -> Option<String> {
        self.transcript.totals().setup_problem.clone()
    }

    /// A file on the head or, for the old side, on the merge base under the name it had there.
    pub async fn source(&self, path: &str, side: Side) -> Result<Option<Source>, Failure> {
        let (commit, path) = match side {
            Side::New => (&self.job.request.head_sha, path),
            Side::Old => {
                (&self.change.merge_base, self.change.file(path).and_then(|file| file.old_path()).unwrap_or(path))
            }
        };
        Ok(self.workspace.read(commit, path).await?.map(Source::new))
    }

    /// Both results are for the model.
    pub fn remember(&self, note: &str) -> Result<String, String> {
        let note = one_line(note);
        let remembered = &mut self.transcript.totals().remembered;
        if !self.job.head_trusted {
            return Err("Notes are not saved when the pull request comes from a fork or a bot.".into());
        }
        if note.is_empty() || note.chars().count() > MAX_NOTE_CHARACTERS || remembered.len() == MAX_NOTES {
            return Err(format!("A run may save {MAX_NOTES} notes, each of 1 to {MAX_NOTE_CHARACTERS} characters."));
        }
        if !remembered.contains(&note) && !self.job.memory.contains(&note) {
            remembered.push(note);
        }
        Ok("Saved.".into())
    }

    pub fn emit(&self, event: Event) {
        self.transcript.emit(event);
    }

    pub fn notice(&self, text: String) {
        self.transcript.notice(text);
    }

    pub fn start_tool(&self, conversation: &str, tool: &str, input: &str) -> u32 {
        let call = {
            let mut totals = self.transcript.totals();
            totals.tool_calls += 1;
            totals.tool_calls
        };
        self.emit(Event::ToolStarted {
            call,
            conversation: conversation.into(),
            tool: tool.into(),
            input: input.into(),
        });
        call
    }

    pub fn finish_tool(&self, call: u32, started: Instant, result: &Result<String, String>) {
        let (Ok(output) | Err(output)) = result;
        let duration_ms = started.elapsed().as_millis() as u64;
        self.emit(Event::ToolFinished { call, ok: result.is_ok(), output: output.clone(), duration_ms });
    }

    pub fn report(&self) -> Report {
        self.client.notices().into_iter().for_each(|notice| self.notice(notice));
        let totals = self.transcript.totals();
        let report = match totals.used_model_or_sandbox {
            true => self.job.report(&self.change.merge_base),
            false => self.job.refunded_report(&self.change.merge_base),
        };
        Report {
            notices: totals.notices.clone(),
            usage: totals.usage.clone(),
            coverage: self.change.coverage(),
            ..report
        }
    }
}

fn record_setup(transcript: &Transcript, report: SetupReport) {
    transcript.emit(Event::Command {
        purpose: format!("set-up of {}", report.commit.short()),
        command: report.command,
        exit_code: report.output.exit.code(),
        output: report.output.text,
        duration_ms: report.output.duration.as_millis() as u64,
    });
    if let Some(problem) = report.problem {
        transcript.totals().setup_problem.get_or_insert_with(|| problem.clone());
        transcript.notice(problem);
    }
}
