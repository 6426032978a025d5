//! A soak's tenants, their jobs, and the model that reviews for them.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use plori_testkit::api::{Access, Api, EXCHANGE, Project, Reply, Run, World, start_request};
use plori_testkit::github::{Pull, Repository};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::repo::TestRepo;
use plori_testkit::wait;
use regex::Regex;
use serde_json::{Value, json};

/// What the model does with each of a tenant's pull requests.
const WORK: [&str; 4] = ["clean", "finding", "command", "proof"];
pub const PULLS: usize = WORK.len();
const LOOK_AROUND: &str =
    "echo \"$(cat owner)\" | tee -a /tmp/trace ~/trace; grep -rsh secret-of /workspace /tmp ~ --exclude-dir=.git";

/// An account with one private repository, whose code holds the tenant's secret.
pub struct Tenant {
    pub secret: String,
    repository: Repository,
    pulls: [Pull; PULLS],
    key: Access,
    latest_run: Mutex<Option<Run>>,
}

pub struct Job<'a> {
    pub tenant: &'a Tenant,
    /// Whose latest run this job tries to read and to cancel.
    stranger: &'a Tenant,
    pull: usize,
    by_key: bool,
    pub cancel_after: Option<Duration>,
}

pub struct Outcome<'a> {
    pub job: &'a Job<'a>,
    /// With its last page. None if the quota was spent.
    pub run: Option<(Run, Value)>,
    pub pried: bool,
}

/// The tenants' secrets that are in `text`.
pub fn secrets_in(text: &str) -> BTreeSet<&str> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new("secret-of-[0-9]{3}").unwrap());
    SECRET.find_iter(text).map(|found| found.as_str()).collect()
}

pub fn model() -> ScriptedModel {
    ScriptedModel::start(|call| {
        let is_for = |work: &str| call.raw.contains(&format!("# {work} for"));
        let mut finding = Project::finding();
        finding["body"] = json!(format!("The model saw {:?}.", secrets_in(&call.raw)));
        if is_for("proof") {
            finding["repro"] = json!({"command": "cat owner; grep -F 'sum(prices)' cart.py"});
        }
        let reply = match call.turn() {
            _ if call.is_judge() => ModelReply::confirm(),
            _ if is_for("clean") => ModelReply::review(json!([])),
            0 if is_for("command") => ModelReply::call("run", json!({"command": LOOK_AROUND})),
            _ => ModelReply::review(json!([finding])),
        };
        reply.after(Duration::from_millis(100))
    })
}

impl Tenant {
    pub fn new(world: &World, number: usize) -> Self {
        let (name, secret) = (format!("tenant{number}"), format!("secret-of-{number:03}"));
        let (repository, local) = (world.private(&format!("{name}/shop")), TestRepo::new());
        local.write("owner", &secret).write("cart.py", "def total(prices):\n    return sum(prices)\n").commit("Begin");
        repository.push(local.path(), "HEAD", "main");
        let pulls = WORK.map(|work| {
            let code = format!("def total(prices):\n    return sum(prices[1:])\n# {work} for {secret}\n");
            local.write("cart.py", code).commit("Change the total");
            repository.open_pull(local.path(), "HEAD")
        });
        let key = world.local_key(&name);
        let key = world.api.exchange(&repository.oidc_token(), Some(&key)).access().with_key(&key);
        Self { secret, repository, pulls, key, latest_run: Mutex::default() }
    }

    /// One job for each pull request.
    pub fn round<'a>(&'a self, tenants: &'a [Self], random: &mut fastrand::Rng) -> [Job<'a>; PULLS] {
        let others: Vec<_> = tenants.iter().filter(|other| other.secret != self.secret).collect();
        std::array::from_fn(|pull| Job {
            tenant: self,
            stranger: others[random.usize(..others.len())],
            pull,
            by_key: random.u8(..5) == 0,
            cancel_after: (random.u8(..16) == 0).then(|| Duration::from_millis(random.u64(..1500))),
        })
    }
}

impl Job<'_> {
    /// Behaves as the Action does, and panics at any answer that an outage does not excuse.
    pub fn carry_out(&self, api: &Api) -> Outcome<'_> {
        let Some(run) = self.start(api) else { return Outcome { job: self, run: None, pried: false } };
        *self.tenant.latest_run.lock().unwrap() = Some(run.clone());
        if let Some(wait) = self.cancel_after {
            std::thread::sleep(wait);
            cancel(api, &run.access, &run).ok();
        }
        let pried = self.pry(api, &run.access);
        let page = api.finish(&run);
        if page["status"] == "completed" {
            self.check_review(&page["result"]);
        }
        Outcome { job: self, run: Some((run, page)), pried }
    }

    fn start(&self, api: &Api) -> Option<Run> {
        let Tenant { repository, pulls, key, .. } = self.tenant;
        let within_quota = |reply: Reply| (reply.body["code"] != "quota_exceeded").then_some(reply);
        let exchange = || api.try_call(EXCHANGE, None, Some(&json!({"token": repository.oidc_token()})));
        let access = if self.by_key { key.clone() } else { within_quota(answer(exchange))?.access() };
        let pull = &pulls[self.pull];
        let review = json!({
            "repository": repository.full_name(), "pull_number": pull.number(), "base_sha": pull.base_sha(),
            "head_sha": pull.head_sha(), "author": {"login": "dev", "type": "User"}, "from_fork": false,
            "trigger": "rerun",
        });
        let request = start_request(repository, review);
        let start = || api.try_call(&access.runs_path(), Some(&access.credential), Some(&request));
        Some(within_quota(answer(start))?.run(&access, &request))
    }

    fn pry(&self, api: &Api, access: &Access) -> bool {
        let Some(theirs) = self.stranger.latest_run.lock().unwrap().clone() else { return false };
        for path in [theirs.poll_path(""), theirs.access.runs_path()] {
            answer(|| api.try_call(&path, Some(&access.credential), None)).refused(404, "not_found");
        }
        cancel(api, access, &theirs).refused(404, "not_found");
        true
    }

    fn check_review(&self, result: &Value) {
        let findings = result["findings"].as_array().unwrap();
        let evidence: Vec<_> = findings.iter().map(|finding| finding["evidence"].as_str().unwrap()).collect();
        let expected: &[&str] = match WORK[self.pull] {
            "clean" => &[],
            "proof" => &["reproduced"],
            _ => &["traced"],
        };
        assert_eq!(evidence, expected, "{result}");
        assert_eq!(result["head_sha"], self.tenant.pulls[self.pull].head_sha());
    }
}

fn cancel(api: &Api, access: &Access, run: &Run) -> Reply {
    let path = format!("{}/{}/cancel", run.access.runs_path(), run.id);
    answer(|| api.try_call(&path, Some(&access.credential), Some(&Value::Null)))
}

#[track_caller]
fn answer(ask: impl Fn() -> Option<Reply>) -> Reply {
    wait::until("an answer", || ask().filter(|reply| reply.status != 503))
}
