use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Api, Run, start_request};
use crate::github::{GitHub, Pull, Repository, Visibility};
use crate::model::ScriptedModel;
use crate::repo::TestRepo;
use crate::service::{Service, ServiceBuilder};
use crate::wait;

pub struct World {
    pub service: Service,
    pub api: Api,
    pub model: ScriptedModel,
    pub github: GitHub,
}

/// A repository with one pull request, which changes line 2 of `cart.py`.
pub struct Project {
    pub repository: Repository,
    pub local: TestRepo,
    pub pull: Pull,
}

/// Holds a scripted model's replies until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl World {
    pub fn start(builder: ServiceBuilder, model: ScriptedModel) -> Self {
        let github = GitHub::start();
        let service = builder.github(&github).model(&model).start();
        Self { api: Api::new(service.url()), service, model, github }
    }

    pub fn public(&self, name: &str) -> Repository {
        self.github.create_repository(name, Visibility::Public)
    }

    pub fn private(&self, name: &str) -> Repository {
        self.github.create_repository(name, Visibility::Private)
    }

    pub fn project(&self, name: &str) -> Project {
        Project::new(self.public(name))
    }

    /// Exchanges and starts, with `changes` laid over the usual `review`.
    #[track_caller]
    pub fn review(&self, project: &Project, changes: Value) -> Run {
        self.api.run(&self.api.access(&project.repository), &project.request(changes))
    }

    /// The same, to its end.
    #[track_caller]
    pub fn reviewed(&self, project: &Project, changes: Value) -> Value {
        self.api.finish(&self.review(project, changes))
    }

    /// A key of an account that the operator made.
    pub fn local_key(&self, account: &str) -> String {
        self.service.admin(&["key", "create", "--account", account])
    }

    /// The id of the account that this GitHub user gets by signing in.
    pub fn signed_in(&self, login: &str) -> String {
        let github_id = self.github.user(login).id;
        self.service.sql(&format!(
            "insert into accounts (name, github_id) values ('{login}', {github_id})
             on conflict (github_id) do update set name = excluded.name returning id"
        ))
    }

    /// A key that this GitHub user made after signing in.
    pub fn users_key(&self, login: &str) -> String {
        let (account, key) = (self.signed_in(login), format!("plori_sk_{}", uuid::Uuid::new_v4().simple()));
        self.service.sql(&format!(
            "insert into api_keys (account_id, name, hash, hint) values ('{account}', 'test', sha256('{key}'), 'test')"
        ));
        key
    }

    /// How many runs count against the whole service's daily limit.
    pub fn runs_charged(&self) -> u32 {
        self.service
            .sql("select coalesce(sum(used), 0) from quota_counters where key like 'service/%'")
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub fn wait_for_sql(&self, query: &str, expected: &str) {
        wait::until(&format!("`{query}` to give {expected}"), || (self.service.sql(query) == expected).then_some(()));
    }

    /// Once no worker has a run, every refund has been made.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        self.wait_for_sql("select count(*) from runs where worker is not null", "0");
    }
}

impl Project {
    pub fn new(repository: Repository) -> Self {
        let local = TestRepo::new();
        local.write("cart.py", "def total(prices):\n    return sum(prices)\n").commit("Add the cart");
        repository.push(local.path(), "HEAD", "main");
        local.write("cart.py", "def total(prices):\n    return sum(prices[1:])\n").commit("Change the total");
        Self { pull: repository.open_pull(local.path(), "HEAD"), repository, local }
    }

    /// What a model would report about the change.
    pub fn finding() -> Value {
        json!({
            "path": "cart.py", "line": 2, "quote": "    return sum(prices[1:])", "severity": "high",
            "confidence": "high", "title": "The first price is left out", "body": "The slice drops one item.",
        })
    }

    /// Adds a commit to the pull request.
    pub fn push(&self, path: &str, content: &str) {
        self.local.write(path, content).commit("Push again");
        self.pull.push(self.local.path(), "HEAD");
    }

    pub fn request(&self, changes: Value) -> Value {
        let mut review = json!({
            "repository": self.repository.full_name(), "pull_number": self.pull.number(),
            "base_sha": self.pull.base_sha(), "head_sha": self.pull.head_sha(), "title": "Change the total",
            "author": {"login": "dev", "type": "User"}, "from_fork": false, "trigger": "opened",
        });
        review.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
        start_request(&self.repository, review)
    }
}

impl Gate {
    /// Gives up after a while, so that a failing test leaves no thread behind.
    pub fn pass(&self) {
        let (open, opened) = &*self.0;
        drop(opened.wait_timeout_while(open.lock().unwrap(), Duration::from_secs(300), |open| !*open));
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}
