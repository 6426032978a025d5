//! The workflows that a repository already has.

use std::collections::BTreeMap;

use plori_review::workflow::{self, Caller, Reviewer};
use serde_json::Value;

use super::changes::Changes;

const FOLDER: &str = ".github/workflows";

pub struct WorkflowFile {
    pub path: String,
    text: String,
    /// Null if the file is not valid YAML.
    pub document: Value,
}

impl WorkflowFile {
    pub fn all(changes: &Changes) -> anyhow::Result<Vec<Self>> {
        let entries = std::fs::read_dir(changes.root().join(FOLDER)).into_iter().flatten().flatten();
        let names =
            entries.filter(|entry| entry.path().is_file()).filter_map(|entry| entry.file_name().into_string().ok());
        let mut paths: Vec<_> = names.map(|name| format!("{FOLDER}/{name}")).collect();
        paths.retain(|path| path.ends_with(".yml") || path.ends_with(".yaml"));
        paths.sort();
        let read = |path: String| {
            let text = changes.read(&path)?.unwrap_or_default();
            let options = serde_saphyr::options! { strict_booleans: true };
            Ok(Self { document: serde_saphyr::from_str_with_options(&text, options).unwrap_or_default(), path, text })
        };
        paths.into_iter().map(read).collect()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Value> {
        self.document["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values())
    }

    /// How this file calls Plori, unless it does not or is the companion for forks.
    pub fn caller(&self) -> Option<Caller> {
        let job =
            self.jobs().find(|job| self.calls_plori(job)).filter(|_| self.document["on"]["workflow_run"].is_null())?;
        let permissions = job.get("permissions").unwrap_or(&self.document["permissions"]);
        Some(Caller {
            // GitHub names a nameless workflow by its path.
            name: text(&self.document["name"]).unwrap_or_else(|| self.path.clone()),
            uses: text(&job["uses"])?,
            oidc: permissions["id-token"] == "write",
            inputs: texts(&job["with"]),
            secrets: texts(&job["secrets"]),
            ..Caller::new(Reviewer::Standalone, None)
        })
    }

    /// Whether `plori init` could have written it, byte for byte.
    pub fn is_as_generated(&self, caller: &Caller) -> bool {
        let input = |name| caller.inputs.get(name).cloned().unwrap_or_default();
        let reviewer = match (input("api-base"), input("agent-id")) {
            _ if !caller.oidc => Reviewer::Standalone,
            (api_base, agent_id) if agent_id.is_empty() => Reviewer::Service { api_base },
            (api_base, agent_id) => Reviewer::ApiKey { api_base, agent_id },
        };
        Caller::new(reviewer, caller.uses.parse().ok()).to_string() == self.text
    }

    /// A fork of Plori can have any name, so its inputs and this file's name count too.
    fn calls_plori(&self, job: &Value) -> bool {
        let Some(uses) = job["uses"].as_str().filter(|uses| !super::robin::is_robin(uses)) else { return false };
        let is_ours = ["/.github/workflows/review.yml@", "/.github/workflows/standalone.yml@"]
            .iter()
            .any(|file| uses.contains(file));
        let is_named = uses.to_lowercase().contains("plori")
            || self.path == workflow::PATH
            || job["with"].get("api-base").is_some();
        (is_ours && is_named) || uses.ends_with(workflow::COPY_PATH)
    }
}

/// A scalar, as a workflow's input would carry it.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The entries of a map that are not blank.
pub fn texts(map: &Value) -> BTreeMap<String, String> {
    let entries = map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), text(value)?)));
    entries.filter(|(_, value)| !value.trim().is_empty()).collect()
}
