use std::sync::OnceLock;

use plori_agent::{Job, Limits, Links};
use plori_llm::Endpoint;
use plori_review::{Event, Failure, ReviewRequest, ReviewResult, SessionState, Trigger};
use plori_sandbox::{Sandbox, SandboxConfig};
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use plori_testkit::repo::TestRepo;
use plori_workspace::{Disks, Remote};
use serde_json::{Value, json};

pub const SOUND: &str = "# Prints a price after its discount.\nprice=$1\ndiscount=$2\necho $((price - discount))\n";
pub const BUGGY: &str = "# Prints a price after its discount.\nprice=$1\ndiscount=$2\necho $((price + discount))\n";
pub const CHECK: &str = "got=$(sh cart.sh 100 10); [ $got = 90 ] || { echo \"expected 90, got $got\"; exit 1; }";

/// A pull request from `topic` to `main`, with the session and memory that a service would keep.
pub struct Pull {
    pub repo: TestRepo,
    pub state: Option<SessionState>,
    pub memory: Vec<String>,
    pub events: Vec<Event>,
    pub has_sandbox: bool,
    disk: tempfile::TempDir,
}

impl Pull {
    pub fn on_base(files: &[(&str, &str)]) -> Self {
        let repo = TestRepo::new();
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("Base");
        repo.branch("topic");
        Self {
            repo,
            state: None,
            memory: Vec::new(),
            events: Vec::new(),
            has_sandbox: true,
            disk: tempfile::tempdir().unwrap(),
        }
    }

    /// It turns the minus in `cart.sh` into a plus.
    pub fn with_bug() -> Self {
        Self::with_bug_and(&[])
    }

    pub fn with_bug_and(base_files: &[(&str, &str)]) -> Self {
        let pull = Self::on_base(&[&[("cart.sh", SOUND)], base_files].concat());
        pull.push(&[("cart.sh", BUGGY)]);
        pull
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.repo.write(path, content);
        }
        self.repo.commit("Change");
    }

    pub fn lose_disk(&mut self) {
        self.disk = tempfile::tempdir().unwrap();
    }

    pub async fn review(&mut self, model: &ScriptedModel) -> ReviewResult {
        self.run(model, |_| {}).await.unwrap()
    }

    pub async fn review_with(&mut self, model: &ScriptedModel, settings: Value) -> Result<ReviewResult, Failure> {
        self.run(model, |job| job.request.settings = serde_json::from_value(settings).unwrap()).await
    }

    pub async fn run(&mut self, model: &ScriptedModel, adjust: impl FnOnce(&mut Job)) -> Result<ReviewResult, Failure> {
        static SANDBOX: OnceLock<Sandbox> = OnceLock::new();
        let sandbox = SANDBOX.get_or_init(|| Sandbox::new(SandboxConfig::default()).unwrap());
        let commit = |name: &str| self.repo.git(&["rev-parse", name]).parse().unwrap();
        let mut job = Job {
            request: ReviewRequest {
                pull_number: Some(1),
                trigger: if self.state.is_some() { Trigger::Synchronize } else { Trigger::Opened },
                ..ReviewRequest::for_range("octo/shop".into(), commit("main"), commit("topic"))
            },
            head_trusted: true,
            endpoint: Endpoint::new(&model.base_url(), "scripted", Some(ScriptedModel::KEY.into())).unwrap(),
            limits: Limits::default(),
            earlier: self.state.clone(),
            memory: self.memory.clone(),
            requested_at: 1,
            links: Links::default(),
        };
        adjust(&mut job);
        let disks = Disks::open(self.disk.path(), self.has_sandbox.then(|| sandbox.clone()), Default::default());
        let remote =
            Remote { url: self.repo.path().display().to_string(), token: "ghs_test".into(), pull_number: None };
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let reviewed =
            plori_agent::review(disks.workspace("shop", remote), job, Box::pin(async { Vec::new() }), sender).await;
        self.events = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
        // Shown only when the test fails.
        self.events
            .iter()
            .filter(|event| matches!(event, Event::Command { .. }))
            .for_each(|event| println!("{event:?}"));
        assert_eq!(model.refusals(), Vec::<String>::new());
        let reviewed = reviewed?;
        // Through its stored form, as between real runs.
        let stored = reviewed.state.map(|state| serde_json::from_value(serde_json::to_value(state).unwrap()).unwrap());
        self.state = stored.or(self.state.take());
        self.memory.extend(reviewed.notes);
        Ok(reviewed.result)
    }
}

/// The finding on [`BUGGY`], with `fields` laid over it.
pub fn bug(fields: Value) -> Value {
    let mut finding = json!({
        "path": "cart.sh", "line": 4, "quote": "echo $((price + discount))", "severity": "high", "confidence": "high",
        "title": "The discount is added", "body": "A discount of 10 on 100 gives 110.",
    });
    finding.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    finding
}

pub fn proved_bug() -> Value {
    bug(json!({"repro": {"command": CHECK}, "suggestion": "echo $((price - discount))"}))
}

/// The reviewer gives `replies` turn by turn, repeating the last, and the judge gives `verdict`.
pub fn script(replies: Vec<ModelReply>, verdict: ModelReply) -> ScriptedModel {
    ScriptedModel::start(move |call| match call.is_judge() {
        true => verdict.clone(),
        false => replies[call.turn().min(replies.len() - 1)].clone(),
    })
}

pub fn no_findings() -> ModelReply {
    ModelReply::review(json!([]))
}

pub fn reviewer_calls(model: &ScriptedModel) -> Vec<ModelCall> {
    model.calls().into_iter().filter(|call| !call.is_judge()).collect()
}

pub fn judge_calls(model: &ScriptedModel) -> Vec<ModelCall> {
    model.calls().into_iter().filter(ModelCall::is_judge).collect()
}
