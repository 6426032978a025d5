//! What a model's command can see of a whole running service.

use plori_testkit::api::World;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::service::Service;
use serde_json::json;

/// The data folder lies inside a folder that the operator has told the sandbox to show, which is the worst case.
#[test]
fn a_command_sees_no_other_tenant_and_nothing_of_the_service() {
    let shown = tempfile::tempdir().unwrap();
    std::fs::write(shown.path().join("tool"), "").unwrap();
    let data = shown.path().join("data");
    let look = format!(
        "touch left-behind $HOME/left-behind /tmp/left-behind; echo shown: $(find {} -mindepth 1 -printf '%P '); \
         echo processes: $(cat /proc/[0-9]*/comm | sort -u | grep -E 'plori|postgres'); env",
        shown.path().display()
    );
    let model = ScriptedModel::start(move |call| match call.turn() {
        0 => ModelReply::call(
            "run",
            json!({"command": "echo found: $(find /workspace /tmp /run -name 'left-behind' -o -name 'of-*')"}),
        )
        .and_call("run", json!({"command": look})),
        _ => ModelReply::review(json!([])),
    });
    let service = Service::builder(env!("CARGO_BIN_EXE_plori")).managed_postgres();
    let world = World::start(service.env("PLORI_DATA_DIR", &data).env("PLORI_SANDBOX_MOUNTS", shown.path()), model);

    for owner in ["ann", "bob"] {
        let project = world.project(&format!("{owner}/shop"));
        project.push(&format!("of-{owner}"), "private\n");
        world.reviewed(&project, json!({}));
        let seen = world.model.calls().last().unwrap().tool_results().join("\n");
        let line = |label: &str| seen.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim();
        assert_eq!(line("found:"), format!("/workspace/repo/of-{owner}"));
        assert!(matches!(line("shown:"), "tool data" | "data tool"), "{seen}");
        assert_eq!(line("processes:"), "");
        assert!(
            seen.contains("PATH=") && !seen.contains(ScriptedModel::KEY) && !seen.contains("PLORI_DATA_DIR"),
            "{seen}"
        );
    }
    assert!(data.join("secret").exists() && data.join("postgres").exists());
}
