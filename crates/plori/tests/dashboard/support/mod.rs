//! A service with its stand-ins, and the people who visit it.

mod chromium;
mod visitor;

use plori_testkit::github::{GitHub, Pull, Repository, Visibility};
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use plori_testkit::repo::TestRepo;
use plori_testkit::service::{Service, ServiceBuilder};
use plori_testkit::wait;
use serde_json::{Value, json};

pub use self::chromium::Chromium;
pub use self::visitor::{Reply, Visitor};

pub const FINDING: &str = "An order of exactly $50 is charged for shipping";
/// The model says this beside its first tool call, so it is in the transcript and nowhere else.
pub const ASIDE: &str = "The comparison changed, so I will check the boundary.";
pub const NOTE: &str = "Run the tests with python3 -m unittest.";
/// The model never finishes reviewing a pull request with this title.
pub const ENDLESS: &str = "An endless review";

const BEFORE: &str = "\
FREE_SHIPPING_FROM = 5000
SHIPPING = 499


def shipping(subtotal):
    \"\"\"Orders of $50 or more ship free. Amounts are in cents.\"\"\"
    if subtotal >= FREE_SHIPPING_FROM:
        return 0
    return SHIPPING
";
const BUG: &str = "    return 0 if subtotal > FREE_SHIPPING_FROM else SHIPPING";

pub struct World {
    pub service: Service,
    pub github: GitHub,
    pub model: ScriptedModel,
    source: TestRepo,
}

#[derive(Clone)]
pub struct Run {
    pub agent: String,
    pub id: String,
    pub session: String,
    pub capability: String,
}

pub fn finding() -> Value {
    json!({
        "path": "cart.py", "line": 7, "quote": BUG, "severity": "high", "confidence": "high", "title": FINDING,
        "body": "The rewrite turns `>=` into `>`, so `shipping(5000)` now returns 499. The docstring promises free \
                 shipping from $50.",
        "suggestion": BUG.replace('>', ">="),
    })
}

pub fn proven_finding() -> Value {
    let mut finding = finding();
    let test = "from cart import shipping\n\nassert shipping(5000) == 0, f'charged {shipping(5000)} cents'\n";
    finding["repro"] = json!({"command": "python3 boundary.py", "files": [{"path": "boundary.py", "content": test}]});
    finding
}

fn reviewer(call: &ModelCall) -> ModelReply {
    match call.turn() {
        _ if call.is_judge() => ModelReply::confirm(),
        0 => ModelReply::text(ASIDE)
            .and_call("read_file", json!({"path": "cart.py"}))
            .and_call("remember", json!({"note": NOTE})),
        _ if call.prompt().contains(ENDLESS) => ModelReply::stall(),
        _ => ModelReply::review(json!([finding()])),
    }
}

impl World {
    pub fn start() -> Self {
        Self::with(|service| service)
    }

    pub fn with(settings: impl FnOnce(ServiceBuilder) -> ServiceBuilder) -> Self {
        Self::scripted(reviewer, settings)
    }

    pub fn scripted(
        script: impl Fn(&ModelCall) -> ModelReply + Send + Sync + 'static,
        settings: impl FnOnce(ServiceBuilder) -> ServiceBuilder,
    ) -> Self {
        let (github, model, source) = (GitHub::start(), ScriptedModel::start(script), TestRepo::new());
        source.write("cart.py", BEFORE).commit("Add shipping");
        let after = format!("{}{BUG}\n", BEFORE.split_once("    if ").unwrap().0);
        source.write("cart.py", after).commit("Simplify shipping");
        let service = settings(Service::builder(env!("CARGO_BIN_EXE_plori")).github(&github).envs(model.env())).start();
        Self { service, github, model, source }
    }

    /// A new repository with one pull request, which has the bug.
    pub fn pull(&self, repository: &str, visibility: Visibility) -> Pull {
        self.pull_in(&self.github.create_repository(repository, visibility), "Simplify the shipping rule")
    }

    pub fn pull_in(&self, repository: &Repository, title: &str) -> Pull {
        repository.push(self.source.path(), "HEAD~", "main");
        let pull = repository.open_pull(self.source.path(), "HEAD");
        pull.edit(|details| details.title = title.to_owned());
        pull
    }

    pub fn anonymous(&self) -> Visitor {
        Visitor::new(self.service.url())
    }

    pub fn signed_in(&self, login: &str) -> Visitor {
        let visitor = self.anonymous();
        self.github.sign_in_as(Some(&self.github.user(login).login));
        visitor.follow(visitor.get("/auth/github")).has("Sign out");
        visitor
    }

    pub fn exchange(&self, repository: &Repository) -> Reply {
        self.anonymous().api("POST", "/v1/github/oidc/exchange", "", json!({"token": repository.oidc_token()}))
    }

    pub fn claim_url(&self, repository: &Repository) -> String {
        self.exchange(repository).text("claim_url")
    }

    /// Goes from the claim link through GitHub and back. Gives the visitor and the page that they end on.
    pub fn follow_claim(&self, url: &str, login: &str) -> (Visitor, Reply) {
        let visitor = self.anonymous();
        self.github.sign_in_as(Some(&self.github.user(login).login));
        let page = visitor.follow(visitor.post("/github/claim", &[("t", url.split_once("t=").unwrap().1)]));
        (visitor, page)
    }

    /// The owner of a personal repository claims it.
    pub fn claimed(&self, repository: &Repository) -> Visitor {
        let (owner, page) = self.follow_claim(&self.claim_url(repository), &repository.owner().login);
        page.has("You have claimed");
        owner
    }

    pub fn agent_of(&self, repository: &Repository) -> String {
        self.service.sql(&format!("SELECT id FROM agents WHERE repository_id = {}", repository.id()))
    }

    /// What the Action does first, as the user `dev`.
    #[track_caller]
    pub fn start_run(&self, pull: &Pull) -> Run {
        let exchange = self.exchange(pull.repository());
        let (agent, capability) = (exchange.text("agent_id"), exchange.text("token"));
        let started = self.anonymous().api("POST", &format!("/v1/agents/{agent}/runs"), &capability, order(pull));
        Run { agent, id: started.text("run_id"), session: started.text("session_id"), capability }
    }

    /// A run that has reached the model and will not end by itself.
    pub fn endless_run(&self, repository: &Repository) -> Run {
        let run = self.start_run(&self.pull_in(repository, ENDLESS));
        let read = format!(
            "SELECT count(*) FROM transcript_events WHERE run_id = '{}' AND event_json LIKE '%tool_finished%'",
            run.id
        );
        wait::until("the run's first turn", || (self.service.sql(&read) == "2").then_some(()));
        run
    }

    pub fn poll(&self, run: &Run) -> Value {
        self.anonymous().api("GET", &format!("/v1/github/runs/{}", run.id), &run.capability, Value::Null).json()
    }

    pub fn ended(&self, run: &Run) -> Value {
        wait::until("the run's end", || Some(self.poll(run)).filter(|poll| poll["terminal"] == true))
    }

    #[track_caller]
    pub fn review(&self, pull: &Pull) -> Run {
        let run = self.start_run(pull);
        let poll = self.ended(&run);
        assert_eq!(poll["status"], "completed", "{poll}");
        run
    }

    /// The address that the review's comment links to.
    pub fn run_link(&self, run: &Run) -> String {
        let markdown = self.ended(run)["result"]["markdown"].as_str().unwrap().to_owned();
        let start = markdown.find(&format!("{}/agent/", self.service.url())).expect("a link to the run");
        markdown[start..].split(')').next().unwrap().to_owned()
    }

    pub fn disks(&self) -> Vec<String> {
        let folders = std::fs::read_dir(self.service.data_dir().join("workspaces")).unwrap();
        let names = folders.map(|folder| folder.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.parse::<uuid::Uuid>().is_ok()).collect()
    }
}

pub fn order(pull: &Pull) -> Value {
    let review = json!({
        "repository": pull.repository().full_name(), "pull_number": pull.number(), "base_sha": pull.base_sha(),
        "head_sha": pull.head_sha(), "title": pull.event("opened")["pull_request"]["title"], "from_fork": false,
        "author": {"login": "dev", "type": "User"}, "trigger": "rerun",
    });
    plori_testkit::api::start_request(pull.repository(), review)
}

impl Run {
    pub fn page(&self) -> String {
        format!("/agent/{}?session={}", self.agent, self.session)
    }

    pub fn stop(&self) -> String {
        format!("/agent/{}/runs/{}/stop", self.agent, self.id)
    }

    pub fn at(&self, page: &str) -> String {
        format!("/agent/{}/{page}", self.agent)
    }
}
