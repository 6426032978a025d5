//! The service as `plori serve` sets itself up, with a model whose script can change and whose calls are timed.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plori_testkit::api::{Run, World, start_request};
use plori_testkit::github::{Pull, Repository};
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use plori_testkit::service::{Service, ServiceBuilder};
use serde_json::{Value, json};

use crate::Options;

pub const OWNER: &str = "bench";

pub struct Stage {
    world: World,
    cues: Arc<Mutex<Cues>>,
}

struct Cues {
    script: Arc<dyn Fn(&ModelCall) -> ModelReply + Send + Sync>,
    heard: Vec<Heard>,
}

/// One request to the model.
pub struct Heard {
    pub at: Instant,
    pub bytes: usize,
    pub last_text: String,
}

/// A completed review.
pub struct Timeline {
    pub started: Instant,
    pub heard: Vec<Heard>,
    pub took: Duration,
    pub run: Run,
    pub result: Value,
}

pub fn clean() -> ModelReply {
    ModelReply::review(json!([]))
}

/// Real pushes are apart: they find no idle Git process to reuse, and no checkout that was built in the same second.
pub fn let_cool() {
    std::thread::sleep(Duration::from_millis(1050));
}

/// It has its own Postgres, which waits for the disk. Set-up has no way out, so nothing depends on a network.
pub fn service(options: &Options) -> ServiceBuilder {
    Service::builder(&options.plori).managed_postgres().envs([
        ("PLORI_TRUSTED_OWNERS", OWNER),
        ("PLORI_SERVICE_RUNS_PER_DAY", "1000000"),
        ("PLORI_EGRESS_ALLOW", "none"),
    ])
}

/// A start request for the pull request as it is now.
pub fn order(pull: &Pull, settings: &Value) -> Value {
    let review = json!({
        "repository": pull.repository().full_name(), "pull_number": pull.number(), "base_sha": pull.base_sha(),
        "head_sha": pull.head_sha(), "title": "Change the code", "author": {"login": "dev", "type": "User"},
        "from_fork": false, "trigger": "synchronize", "settings": settings,
    });
    start_request(pull.repository(), review)
}

impl Stage {
    pub fn new(options: &Options) -> Self {
        Self::of(service(options))
    }

    pub fn of(service: ServiceBuilder) -> Self {
        let cues = Arc::new(Mutex::new(Cues { script: Arc::new(|_| clean()), heard: Vec::new() }));
        let shared = cues.clone();
        let model = ScriptedModel::start(move |call| {
            let heard = Heard { at: Instant::now(), bytes: call.raw.len(), last_text: call.last_text().into() };
            let script = {
                let mut cues = shared.lock().unwrap();
                cues.heard.push(heard);
                cues.script.clone()
            };
            script(call)
        });
        Self { world: World::start(service, model), cues }
    }

    pub fn repository(&self, name: &str) -> Repository {
        self.public(&format!("{OWNER}/{name}"))
    }

    pub fn script(&self, script: impl Fn(&ModelCall) -> ModelReply + Send + Sync + 'static) {
        self.cues.lock().unwrap().script = Arc::new(script);
    }

    /// Each reviewer gives these replies and then finds nothing. The judge confirms.
    pub fn play(&self, replies: impl Into<Vec<ModelReply>>) {
        let replies = replies.into();
        self.script(move |call| match call.is_judge() {
            true => ModelReply::confirm(),
            false => replies.get(call.turn()).cloned().unwrap_or_else(clean),
        });
    }

    /// The requests since the last call.
    pub fn take_heard(&self) -> Vec<Heard> {
        std::mem::take(&mut self.cues.lock().unwrap().heard)
    }

    pub fn review(&self, pull: &Pull) -> Timeline {
        self.review_with(pull, &json!({}))
    }

    /// The clock starts with the start request, and stops when a long poll brings the result.
    pub fn review_with(&self, pull: &Pull, settings: &Value) -> Timeline {
        let (access, order) = (self.api.access(pull.repository()), order(pull, settings));
        self.take_heard();
        let started = Instant::now();
        let run = self.api.run(&access, &order);
        let mut page = json!({"after_seq": 0});
        while page["terminal"] != true {
            page = self.api.poll(&run, &format!("after_seq={}&wait=25", page["after_seq"])).ok();
        }
        let took = started.elapsed();
        assert_eq!(page["status"], "completed", "{page}");
        Timeline { started, heard: self.take_heard(), took, run, result: page["result"].take() }
    }

    /// The `Cookie` header of a browser that the repositories' owner has signed in.
    pub fn owners_cookie(&self) -> &'static str {
        let account = self.signed_in(OWNER);
        self.service.sql(&format!("INSERT INTO browser_sessions VALUES (sha256('owner'), '{account}', 'infinity')"));
        "plori_session=owner"
    }
}

impl Deref for Stage {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Timeline {
    /// None if the review needed no model.
    pub fn until_first_request(&self) -> Option<Duration> {
        self.heard.first().map(|first| first.at - self.started)
    }

    /// From the model's reply in that turn to the next request, whose last message must hold `expected`.
    #[track_caller]
    pub fn after_turn(&self, turn: usize, expected: &str) -> Duration {
        let (asked, answered) = (&self.heard[turn], &self.heard[turn + 1]);
        assert!(answered.last_text.contains(expected), "{expected:?} is not in:\n{}", answered.last_text);
        answered.at - asked.at
    }

    /// The time that the first reply's finding took to prove.
    #[track_caller]
    pub fn proof(&self) -> Duration {
        let finding = &self.result["findings"][0];
        assert!(finding["evidence"] == "reproduced" && finding["fix_verified"] == true, "{:#}", self.result);
        self.after_turn(0, "")
    }

    pub fn model_bytes(&self) -> usize {
        self.heard.iter().map(|heard| heard.bytes).sum()
    }
}
