//! Plays one pull request through the real Action, service and sandbox, against the local GitHub.

pub mod shop;

use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::github::{GitHub, Pull, Visibility};
use crate::job::WorkflowRun;
use crate::model::ScriptedModel;
use crate::repo::TestRepo;
use crate::service::{Service, ServiceBuilder};

const ACCOUNT: &str = "demo";

/// What the demo leaves running. It all stops when this is dropped.
pub struct Demo {
    pub service: Service,
    pub pull: Pull,
    _model: Option<ScriptedModel>,
}

/// `real_model` names the model that `service` is already set up for. Without one, the replies are scripted.
pub fn play(service: ServiceBuilder, action: &Path, real_model: Option<&str>, out: &mut impl Write) -> Result<Demo> {
    writeln!(out, "The Action, the service, Postgres, Git and the sandbox are real. GitHub is a local stand-in.")?;
    match real_model {
        Some(name) => writeln!(out, "The model is {name}, from your LLM_* variables.")?,
        None => writeln!(out, "The model's replies are scripted. To use a real one, set LLM_BASE_URL and LLM_MODEL.")?,
    }
    let github = GitHub::start();
    let model = real_model.is_none().then(|| ScriptedModel::start(shop::reviewer));
    let service = service.github(&github).envs(model.iter().flat_map(ScriptedModel::env));
    let service = service.even_if_unready().try_start().map_err(|log| anyhow!("the service did not start:\n{log}"))?;
    let (status, reason) = service.get("/readyz").unwrap_or_default();
    ensure!(status == 200, "the service is not ready: {reason}");
    // The key claims the repository, so that the account's dashboard shows it.
    let key = service.admin(&["key", "create", "--account", ACCOUNT]);

    let code = TestRepo::new();
    let repository = github.create_repository("demo/shop", Visibility::Public);
    repository.push(code.path(), &code.write(shop::PATH, shop::BEFORE).commit("Add the cart"), "main");
    let pull = repository.open_pull(code.path(), &code.write(shop::PATH, shop::WITH_BUG).commit(shop::TITLE));
    pull.edit(|details| details.title = shop::TITLE.into());
    let review = |event: &str| {
        let run = WorkflowRun::on_pull(&pull, event).with_action(action);
        let agent = run.review_with(run.agent(service.url()).input("plori-api-key", &key).input("timeout-seconds", ""));
        ensure!(agent.passed, "the review failed: {}", agent.annotations("error").join("\n").replace("%0A", "\n"));
        Ok(pull.comments().iter().map(|comment| as_shown(&comment.body)).collect::<String>())
    };

    writeln!(out, "\n== A pull request is opened: {}\n\n{}", shop::TITLE, code.git(&["diff", "HEAD~", "--no-prefix"]))?;
    writeln!(out, "\n== Plori's comment\n\n{}", review("opened")?)?;
    pull.push(code.path(), &code.write(shop::PATH, shop::with_fix()).commit("Charge for every item"));
    writeln!(out, "\n== The author pushes a fix, and the same comment now reads\n\n{}", review("synchronize")?)?;
    for thread in pull.review_comments() {
        let status = as_shown(&thread.body).lines().next().unwrap_or_default().to_owned();
        writeln!(out, "\nThe inline thread on {}:{} starts: {status}", thread.path, thread.line)?;
    }
    let link = service.admin(&["login-link", "--account", ACCOUNT]);
    writeln!(out, "\n== The service is running at {}\n\nSign in to its dashboard: {link}", service.url())?;
    Ok(Demo { service, pull, _model: model })
}

/// Without the hidden bookkeeping that follows the marker.
fn as_shown(body: &str) -> String {
    let lines = body.lines().filter(|line| !line.starts_with("<!-- plori-") || line.contains("agent-review"));
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}
