//! Converts a Robin workflow, so that reviews start and behave as they did.

mod settings_file;

use std::collections::BTreeMap;

use plori_review::settings::KEYS;
use plori_review::workflow::Caller;
use serde_json::{Map, Value};

use super::changes::Changes;
use super::workflow_file::{WorkflowFile, text, texts};

const EVENTS: [&str; 2] = ["pull_request", "issue_comment"];

/// One use of Robin: a job that calls its workflow, or a step that runs its Action.
pub struct Robin<'a> {
    file: &'a WorkflowFile,
    job: &'a Value,
    step: Option<&'a Value>,
}

/// It had another name at first.
pub fn is_robin(uses: &str) -> bool {
    let repository = uses.to_lowercase().split(['/', '@']).take(2).collect::<Vec<_>>().join("/");
    ["antongulin/robin", "antongulin/universal-code-reviewer"].contains(&repository.as_str())
}

fn uses(job_or_step: &Value) -> &str {
    job_or_step["uses"].as_str().unwrap_or_default()
}

fn steps(job: &Value) -> impl Iterator<Item = &Value> {
    job["steps"].as_array().into_iter().flatten()
}

impl<'a> Robin<'a> {
    pub fn in_workflow(file: &'a WorkflowFile) -> Option<Self> {
        file.jobs().find_map(|job| {
            let step = steps(job).find(|step| is_robin(uses(step)));
            (step.is_some() || is_robin(uses(job))).then_some(Self { file, job, step })
        })
    }

    /// Archiving a workflow that does anything else would switch that off too.
    pub fn retire(&self, changes: &mut Changes) {
        let serves_robin = |step: &Value| is_robin(uses(step)) || uses(step).starts_with("actions/checkout@");
        if self.file.jobs().count() == 1 && steps(self.job).all(serves_robin) {
            changes.archive(&self.file.path);
        } else {
            changes.keep(&self.file.path, false);
            changes.note(format!("{} does more than run Robin, so remove Robin from it by hand.", self.file.path));
        }
    }

    pub fn carry_over(&self, caller: &mut Caller, changes: &mut Changes) -> anyhow::Result<()> {
        if let Some(triggers) = self.triggers() {
            caller.triggers = serde_saphyr::to_string(&triggers)?;
        }
        caller.condition = text(&self.job["if"]).filter(|condition| !needs_its_job(condition, false));
        if self.step.is_some_and(|step| step.get("if").is_some())
            || (self.job.get("if").is_some() && caller.condition.is_none())
        {
            changes.note("Robin's `if:` was not carried over. Add it to the new job if you still need it.");
        }

        if caller.condition.as_ref().is_some_and(|condition| condition.contains("comment.body")) {
            changes
                .note("The job's `if:` lists commands. Plori checks those itself; remove the list to allow /dismiss.");
        }

        let mut inputs = texts(&self.step.unwrap_or(self.job)["with"]);
        let robins_file = inputs.remove("config-file");
        inputs.extend(self.runner().map(|runner| ("runner".into(), runner)));
        let mut secrets = texts(&self.job["secrets"]);
        let mut settings = BTreeMap::new();
        for (name, value) in inputs {
            let secret = match name.as_str() {
                "llm-api-key" => Some("LLM_API_KEY"),
                "llm-base-url" => Some("LLM_BASE_URL"),
                "model" => Some("LLM_MODEL"),
                "github-token" if value.contains("github.token") || value.contains("secrets.GITHUB_TOKEN") => continue,
                "github-token" => Some("COMMENT_TOKEN"),
                _ => None,
            };
            let (target, new_name) = match (secret, name.as_str()) {
                (Some(secret), _) => (&mut secrets, secret),
                (_, "review-instructions") => (&mut caller.inputs, "prompt"),
                (_, name @ ("min-command-permission" | "runner")) => (&mut caller.inputs, name),
                (_, "use-json-response-mode") => (&mut settings, "json-response-mode"),
                (_, name) => (&mut settings, name),
            };
            if value.contains("${{") && needs_its_job(&value, secret.is_some()) {
                changes.note(format!("Robin's {name} was not carried over, since it depends on the rest of its job."));
            } else {
                target.insert(new_name.into(), value);
            }
        }
        settings.retain(|name, value| {
            let is_known = KEYS.contains(&name.as_str());
            if !is_known {
                changes.note(format!("Robin's {name} was not carried over: Plori has no such setting."));
            } else if value.contains("${{") {
                // Only the workflow can evaluate an expression.
                caller.inputs.insert(name.clone(), value.clone());
            }
            is_known && !value.contains("${{")
        });

        // The model's key goes only to a workflow that runs the model itself.
        secrets.retain(|name, _| name == "COMMENT_TOKEN" || caller.secrets.contains_key(name));
        caller.secrets.extend(secrets);
        settings_file::convert(robins_file.as_deref(), settings, changes)
    }

    /// Robin's events, with their filters.
    fn triggers(&self) -> Option<Map<String, Value>> {
        let on = &self.file.document["on"];
        let filters = |event: &str| match on {
            Value::Object(events) => events.get(event).cloned(),
            Value::Array(events) => events.contains(&event.into()).then_some(Value::Null),
            one => (one == event).then_some(Value::Null),
        };
        let triggers: Map<_, _> =
            EVENTS.into_iter().filter_map(|event| Some((event.into(), filters(event)?))).collect();
        (!triggers.is_empty()).then_some(triggers)
    }

    /// As JSON, which is how both workflows take it.
    fn runner(&self) -> Option<String> {
        self.job.get("runs-on").filter(|runner| *runner != "ubuntu-latest").map(Value::to_string)
    }
}

/// Whether an expression reads something that a job which calls a workflow does not have. Only its `secrets:` may
/// read a secret.
fn needs_its_job(expression: &str, is_secret: bool) -> bool {
    let names = expression.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let mut contexts = names.filter_map(|name| Some(name.split_once('.')?.0));
    contexts.any(|context| {
        ["env", "steps", "needs", "matrix", "inputs", "runner", "job"].contains(&context)
            || (context == "secrets" && !is_secret)
    })
}
