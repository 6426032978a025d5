//! `action.yml`, the workflows and the manual against each other and against the code.

use std::collections::BTreeSet;
use std::process::Command;

use plori_review::settings::KEYS;
use plori_testkit::process::stdout_of;
use serde_json::{Value, json};

use crate::scene::{ROOT, assert_has, assert_lacks};

const WORKFLOWS: [&str; 2] = [".github/workflows/review.yml", ".github/workflows/standalone.yml"];

fn text(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&text(path)).unwrap()
}

fn names(mapping: &Value) -> BTreeSet<&str> {
    mapping.as_object().unwrap().keys().map(String::as_str).collect()
}

fn from_action(expression: &str) -> Value {
    let script = format!("JSON.stringify({expression})");
    serde_json::from_str(&stdout_of(Command::new("node").args(["-p", &script]).current_dir(format!("{ROOT}/action"))))
        .unwrap()
}

fn action_step<'a>(workflow: &'a Value, job: &str) -> &'a Value {
    workflow["jobs"][job]["steps"].as_array().unwrap().last().unwrap()
}

#[test]
fn every_setting_goes_from_each_workflow_through_the_action_with_no_default() {
    let sent: BTreeSet<String> =
        serde_json::from_value(from_action("require('./src/agent/request.cjs').SETTINGS")).unwrap();
    assert_eq!(sent, KEYS.iter().map(|key| key.to_string()).collect());
    let action = yaml("action/action.yml");
    for workflow in WORKFLOWS.map(yaml) {
        for &key in KEYS {
            assert_eq!(names(&action["inputs"][key]), ["description"].into());
            assert_eq!(names(&workflow["on"]["workflow_call"]["inputs"][key]), ["description", "type"].into());
            assert_eq!(action_step(&workflow, "agent")["with"][key], format!("${{{{ inputs.{key} }}}}"));
        }
    }
}

#[test]
fn the_reviewing_job_cannot_write_and_the_posting_jobs_hold_nothing_else() {
    let reviewing =
        [json!({"contents": "read", "id-token": "write"}), json!({"contents": "read", "pull-requests": "read"})];
    let action = yaml("action/action.yml");
    for (workflow, permissions) in WORKFLOWS.map(yaml).iter().zip(reviewing) {
        assert_eq!(workflow["jobs"]["agent"]["permissions"], permissions);
        assert_lacks(&workflow["jobs"]["agent"].to_string(), &["COMMENT_TOKEN", "concurrency"]);
        assert_lacks(&workflow.to_string(), &[r#""cancel-in-progress":true"#]);
        for job in ["comment", "acknowledge"].map(|name| &workflow["jobs"][name]) {
            assert_eq!(job["permissions"], json!({"pull-requests": "write"}));
            assert_lacks(&job.to_string(), &["api-base", "PLORI_API", "LLM_"]);
        }
        for job in names(&workflow["jobs"]) {
            assert_eq!(action_step(workflow, job)["uses"], "$/action");
            assert!(names(&action_step(workflow, job)["with"]).is_subset(&names(&action["inputs"])));
        }
    }
}

#[test]
fn the_workflows_start_a_job_for_every_command() {
    let commands: Vec<String> =
        serde_json::from_value(from_action("[...require('./src/commands.cjs').COMMANDS.keys()]")).unwrap();
    for workflow in WORKFLOWS.map(yaml) {
        let starts =
            |job: &str, command| workflow["jobs"][job]["if"].as_str().unwrap().contains(&format!("'{command}'"));
        for command in &commands {
            assert_eq!(
                (starts("acknowledge", command), starts("agent", command)),
                (true, command != "/help"),
                "{command}"
            );
        }
    }
}

#[test]
fn the_action_downloads_the_release_of_this_version() {
    let package = from_action("require('./package.json')");
    assert_eq!(
        (&package["version"], &package["repository"]),
        (&json!(env!("CARGO_PKG_VERSION")), &json!(env!("CARGO_PKG_REPOSITORY")))
    );
    let release = text(".github/workflows/release.yml");
    for target in from_action("require('./src/agent/release.cjs').TARGETS").as_object().unwrap().values() {
        assert_has(&release, &[target.as_str().unwrap()]);
    }
}

#[test]
fn the_manual_names_every_input_output_and_secret() {
    let (manual, action, workflows) = (text("docs/workflow.md"), yaml("action/action.yml"), WORKFLOWS.map(yaml));
    let calls = workflows.iter().map(|workflow| &workflow["on"]["workflow_call"]);
    let tables =
        calls.flat_map(|call| [&call["inputs"], &call["secrets"]]).chain([&action["inputs"], &action["outputs"]]);
    for name in tables.flat_map(names).filter(|name| !KEYS.contains(name)) {
        assert_has(&manual, &[&format!("`{name}`")]);
    }
}
