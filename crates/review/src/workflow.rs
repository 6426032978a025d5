//! The text of the workflow that a repository adds to call Plori.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

pub const PATH: &str = ".github/workflows/plori.yml";
pub const NAME: &str = "Plori review";
/// Where a repository keeps its own copy of the reusable workflow, on a server that cannot call GitHub.com's.
pub const COPY_PATH: &str = ".github/workflows/plori-review.yml";

const TRIGGERS: &str = "\
pull_request:
  types: [opened, synchronize, reopened, ready_for_review]
issue_comment:
  types: [created]";

/// The repository and Git ref that hold Plori's reusable workflows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionRef {
    repository: String,
    git_ref: String,
}

#[derive(Debug, thiserror::Error)]
#[error("expected OWNER/REPOSITORY@REF, such as {}", ActionRef::default())]
pub struct InvalidActionRef;

impl Default for ActionRef {
    fn default() -> Self {
        let repository = env!("CARGO_PKG_REPOSITORY").trim_start_matches("https://github.com/");
        Self { repository: repository.into(), git_ref: "v1".into() }
    }
}

impl FromStr for ActionRef {
    type Err = InvalidActionRef;

    /// Also takes a whole `uses:` value, with the workflow's path in it.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (location, git_ref) = text.trim().split_once('@').ok_or(InvalidActionRef)?;
        let repository = location.split_once("/.github/workflows/").map_or(location, |(repository, _)| repository);
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let valid = repository.split('/').count() == 2 && repository.split('/').chain(git_ref.split('/')).all(is_name);
        valid.then(|| Self { repository: repository.into(), git_ref: git_ref.into() }).ok_or(InvalidActionRef)
    }
}

impl Display for ActionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.repository, self.git_ref)
    }
}

/// Where the review runs, and how the job proves who it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reviewer {
    /// On a service, by OIDC. An empty address leaves it to the repository's `PLORI_API_BASE` variable.
    Service { api_base: String },
    /// On a service, by the secret `PLORI_API_KEY`.
    ApiKey { api_base: String, agent_id: String },
    /// On the runner, with the repository's own model key.
    Standalone,
}

/// Displays as the workflow file.
#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    /// The YAML below `on:`.
    pub triggers: String,
    /// The job's `if:`.
    pub condition: Option<String>,
    pub uses: String,
    pub oidc: bool,
    pub inputs: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
}

impl Caller {
    /// Without an `action_ref` it calls the repository's own copy at [`COPY_PATH`].
    pub fn new(reviewer: Reviewer, action_ref: Option<ActionRef>) -> Self {
        let (file, inputs, secrets): (_, _, &[&str]) = match &reviewer {
            Reviewer::Service { api_base } => ("review.yml", vec![("api-base", api_base)], &[]),
            Reviewer::ApiKey { api_base, agent_id } => {
                ("review.yml", vec![("api-base", api_base), ("agent-id", agent_id)], &["PLORI_API_KEY"])
            }
            Reviewer::Standalone => ("standalone.yml", vec![], &["LLM_API_KEY", "LLM_BASE_URL", "LLM_MODEL"]),
        };
        let inputs = inputs.into_iter().filter(|(_, value)| !value.is_empty());
        Self {
            name: NAME.into(),
            triggers: TRIGGERS.into(),
            condition: None,
            uses: match action_ref {
                Some(ActionRef { repository, git_ref }) => format!("{repository}/.github/workflows/{file}@{git_ref}"),
                None => format!("./{COPY_PATH}"),
            },
            oidc: reviewer != Reviewer::Standalone,
            inputs: inputs.map(|(name, value)| (name.into(), value.clone())).collect(),
            secrets: secrets.iter().map(|&name| (name.into(), format!("${{{{ secrets.{name} }}}}"))).collect(),
        }
    }

    /// The companion that reviews forks' pull requests. Their own runs get no OIDC token, but a run that follows
    /// one belongs to the base repository and does.
    pub fn for_forks(&self) -> Self {
        let condition = "github.event.workflow_run.event == 'pull_request' && \
                         github.event.workflow_run.head_repository.id != github.event.repository.id";
        Self {
            name: format!("{} for forks", self.name),
            triggers: format!("workflow_run:\n  workflows: [{}]\n  types: [completed]", quoted(&self.name)),
            condition: Some(condition.into()),
            ..self.clone()
        }
    }
}

impl Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "name: {}\non:", scalar(&self.name))?;
        for line in self.triggers.lines() {
            writeln!(f, "  {line}")?;
        }
        writeln!(f, "jobs:\n  review:")?;
        if let Some(condition) = &self.condition {
            writeln!(f, "    if: {}", scalar(condition))?;
        }
        writeln!(f, "    permissions:\n      contents: read")?;
        if self.oidc {
            writeln!(f, "      id-token: write")?;
        }
        writeln!(f, "      pull-requests: write\n    uses: {}", scalar(&self.uses))?;
        for (heading, entries) in [("with", &self.inputs), ("secrets", &self.secrets)] {
            if !entries.is_empty() {
                writeln!(f, "    {heading}:")?;
            }
            for (name, value) in entries {
                writeln!(f, "      {}: {}", scalar(name), scalar(value))?;
            }
        }
        Ok(())
    }
}

/// `text` as a YAML string on one line, in quotes only if it would otherwise read as something else.
pub fn scalar(text: &str) -> String {
    let reads_as_itself = !text.contains(|c: char| c.is_control() || !c.is_ascii())
        && serde_saphyr::from_str::<serde_json::Value>(&format!("key: {text}")).is_ok_and(|map| map["key"] == text);
    if reads_as_itself { text.into() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn job(caller: &Caller) -> Value {
        serde_saphyr::from_str::<Value>(&caller.to_string()).unwrap()["jobs"]["review"].take()
    }

    #[test]
    fn the_service_needs_an_address_and_no_secret() {
        let reviewer = Reviewer::Service { api_base: "https://review.example.com".into() };
        assert_eq!(
            job(&Caller::new(reviewer, Some("acme/plori@v1".parse().unwrap()))),
            json!({
                "permissions": {"contents": "read", "id-token": "write", "pull-requests": "write"},
                "uses": "acme/plori/.github/workflows/review.yml@v1",
                "with": {"api-base": "https://review.example.com"},
            })
        );
    }

    #[test]
    fn standalone_use_gets_the_model_secrets_and_no_oidc() {
        let job = job(&Caller::new(Reviewer::Standalone, Some(ActionRef::default())));
        assert_eq!(job["permissions"], json!({"contents": "read", "pull-requests": "write"}));
        assert_eq!(job["secrets"]["LLM_MODEL"], "${{ secrets.LLM_MODEL }}");
    }

    #[test]
    fn any_input_stays_one_string() {
        for text in
            ["", "true", "off", "12", "1e3", "null", "a: b", "a #b", "*a", "[a]", " a", "a\nb: c", "'a'", "é\"\\"]
        {
            let mut caller = Caller::new(Reviewer::Standalone, None);
            caller.inputs.insert("prompt".into(), text.into());
            assert_eq!(job(&caller)["with"], json!({"prompt": text}));
        }
    }

    #[test]
    fn an_action_ref_is_a_repository_and_a_ref() {
        let pasted: ActionRef = "a/b/.github/workflows/review.yml@release/2".parse().unwrap();
        assert_eq!(pasted.to_string(), "a/b@release/2");
        for bad in ["a/b", "a@v1", "a/b@", "a/b/c@v1", "a/b@v1\nrun: x"] {
            assert!(bad.parse::<ActionRef>().is_err(), "{bad}");
        }
    }
}
