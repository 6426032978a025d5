//! A repository with a buggy pull request, and what the tests of it share.

use plori_testkit::demo::shop;
use plori_testkit::github::{Comment, GitHub, Permissions, Pull, Repository, Visibility};
use plori_testkit::job::{Step, WorkflowRun};
use plori_testkit::model::ScriptedModel;
use plori_testkit::repo::TestRepo;
use plori_testkit::service::{Service, ServiceBuilder};
use serde_json::{Value, json};

pub const PLORI: &str = env!("CARGO_BIN_EXE_plori");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const MARKER: &str = "<!-- plori-agent-review -->";
pub const CLEAN: &str = "No actionable findings.";
pub const BUG_TITLE: &str = "The total ignores quantities";

pub struct Scene {
    pub github: GitHub,
    pub repository: Repository,
    pub code: TestRepo,
    pub pull: Pull,
}

impl Scene {
    pub fn new() -> Self {
        Self::with(Visibility::Public, Repository::open_pull)
    }

    pub fn from_fork(visibility: Visibility) -> Self {
        Self::with(visibility, Repository::open_fork_pull)
    }

    pub fn with(visibility: Visibility, open: fn(&Repository, &std::path::Path, &str) -> Pull) -> Self {
        let (github, code) = (GitHub::start(), TestRepo::new());
        let repository = github.create_repository("octo/shop", visibility);
        repository.push(code.path(), &code.write(shop::PATH, shop::BEFORE).commit("Add the cart"), "main");
        let pull = open(
            &repository,
            code.path(),
            &code.branch("coupons").write(shop::PATH, shop::WITH_BUG).commit(shop::TITLE),
        );
        Self { github, repository, code, pull }
    }

    /// A service with the default quotas.
    pub fn service(&self, model: &ScriptedModel) -> ServiceBuilder {
        Service::builder(PLORI).github(&self.github).envs(model.env())
    }

    /// A service that needs no claim from this owner.
    pub fn serve(&self, model: &ScriptedModel) -> Service {
        self.service(model).env("PLORI_TRUSTED_OWNERS", "octo").start()
    }

    pub fn opened(&self) -> WorkflowRun {
        WorkflowRun::on_pull(&self.pull, "opened")
    }

    pub fn push(&self, path: &str, content: &str) -> WorkflowRun {
        self.pull.push(self.code.path(), &self.code.write(path, content).commit("Edit"));
        WorkflowRun::on_pull(&self.pull, "synchronize")
    }

    pub fn say(&self, login: &str, body: &str) -> WorkflowRun {
        WorkflowRun::on_comment(&self.pull, login, body)
    }

    /// The comments that jobs wrote with their own token.
    pub fn ours(&self) -> Vec<Comment> {
        self.pull.comments().into_iter().filter(|comment| comment.author == "github-actions[bot]").collect()
    }

    /// The text of the marker comment, of which there must be exactly one.
    #[track_caller]
    pub fn comment(&self) -> String {
        let mut marked = self.ours();
        marked.retain(|comment| comment.body.contains(MARKER));
        assert_eq!(marked.len(), 1, "{marked:#?}");
        assert_eq!(marked[0].body.matches(MARKER).count(), 1, "{}", marked[0].body);
        marked.remove(0).body
    }

    /// The id of the comment's first finding.
    pub fn finding_id(&self) -> String {
        self.comment().split(" id `").nth(1).unwrap().split('`').next().unwrap().into()
    }
}

/// The pull request's bug, with no reproducer to wait for.
pub fn traced_finding() -> Value {
    let mut finding = shop::finding();
    finding.as_object_mut().unwrap().remove("repro");
    finding
}

/// The comment job alone, given only the two inputs that it needs.
pub fn post(run: &WorkflowRun, outcome: &str, result: &str) -> Step {
    run.step(Permissions::COMMENT).input("mode", "comment").input("outcome", outcome).input("result", result)
}

/// The comment job alone, given a review whose publication has these fields.
pub fn publish(run: &WorkflowRun, result: &str, fields: Value) -> Step {
    let mut publication = json!({"kind": "review", "requested_at": 1000, "review_body": "Findings."});
    publication.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    post(run, "succeeded", result).input("publication", &publication.to_string())
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
