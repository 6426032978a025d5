//! How the runs of one pull request affect each other, and what a repository remembers.

use plori_testkit::api::{Gate, Project, World};
use plori_testkit::github::Fault;
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use serde_json::{Value, json};

use crate::with_worker;

/// Reports the usual finding. A run whose prompt says HOLD waits at the gate.
fn gated_world() -> (World, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |call: &ModelCall| {
        if call.raw.contains("HOLD") {
            held.pass();
        }
        match call.tools.is_empty() {
            true => ModelReply::text("It changes the total."),
            false if call.is_judge() => ModelReply::confirm(),
            false => ModelReply::review(json!([Project::finding()])),
        }
    });
    (with_worker(model, &[("PLORI_TRUSTED_OWNERS", "octo")]), gate)
}

fn stored_state(world: &World) -> Value {
    serde_json::from_str(&world.service.sql("select state_json from sessions where pull_number = 1")).unwrap()
}

#[test]
fn a_review_of_the_current_head_supersedes_only_its_pull_requests_other_heads() {
    let (world, gate) = gated_world();
    let project = world.project("octo/shop");
    let other_pull = project.repository.open_pull(project.local.path(), "HEAD");
    let old = world.review(&project, json!({"prompt": "HOLD"}));
    let beside = world.review(&project, json!({"prompt": "HOLD", "pull_number": other_pull.number()}));
    world.model.wait_for_calls(2);

    project.push("notes.py", "x = 1\n");
    for harmless in [json!({"command": "summary"}), json!({"settings": {"skip-paths": "*.py"}})] {
        assert_eq!(world.reviewed(&project, harmless)["status"], "completed");
        assert_eq!(world.api.poll(&old, "").ok()["status"], "running");
    }
    assert_eq!(world.reviewed(&project, json!({"trigger": "synchronize"}))["status"], "completed");
    let page = world.api.finish(&old);
    assert_eq!(json!([page["status"], page["cause"]]), json!(["cancelled", "superseded"]));
    gate.open();
    assert_eq!(world.api.finish(&beside)["status"], "completed");
}

#[test]
fn a_late_review_of_an_old_head_supersedes_and_replaces_nothing() {
    let (world, gate) = gated_world();
    let project = world.project("octo/shop");
    let old_head = project.pull.head_sha();
    project.push("notes.py", "x = 1\n");
    let current = world.review(&project, json!({"prompt": "HOLD"}));
    world.model.wait_for_calls(1);
    let review_old_head = |trigger| {
        assert_eq!(world.reviewed(&project, json!({"head_sha": old_head, "trigger": trigger}))["status"], "completed");
    };
    ["rerun", "synchronize"].into_iter().for_each(review_old_head);
    gate.open();
    assert_eq!(world.api.finish(&current)["status"], "completed");
    assert_eq!(stored_state(&world)["head_sha"], project.pull.head_sha());
    ["rerun", "synchronize"].into_iter().for_each(review_old_head);
    assert_eq!(stored_state(&world)["head_sha"], project.pull.head_sha());
}

#[test]
fn an_old_head_supersedes_nothing_when_the_current_one_cannot_be_learnt() {
    let (world, gate) = gated_world();
    let project = world.project("octo/shop");
    let old_head = project.pull.head_sha();
    world.reviewed(&project, json!({}));
    project.push("notes.py", "x = 1\n");
    let calls = world.model.count();
    let current = world.review(&project, json!({"prompt": "HOLD"}));
    world.model.wait_for_calls(calls + 1);

    world.github.inject("git-upload-pack", usize::MAX, Fault::Status(503));
    let late = json!({"head_sha": old_head, "trigger": "synchronize"});
    assert_eq!(world.reviewed(&project, late)["status"], "completed");
    world.github.clear_faults();
    gate.open();
    assert_eq!(world.api.finish(&current)["status"], "completed");
    assert_eq!(stored_state(&world)["head_sha"], project.pull.head_sha());
}

#[test]
fn a_review_that_was_running_does_not_bring_back_a_dismissed_finding() {
    let (world, gate) = gated_world();
    let project = world.project("octo/shop");
    let first = world.reviewed(&project, json!({}));
    let id = &first["result"]["findings"][0]["id"];
    project.push("notes.py", "x = 1\n");
    let calls = world.model.count();
    let running = world.review(&project, json!({"prompt": "HOLD"}));
    world.model.wait_for_calls(calls + 1);

    let dismissal = json!({"command": "dismiss", "finding_id": id, "reason": "Intended."});
    assert_eq!(world.reviewed(&project, dismissal)["status"], "completed");
    gate.open();
    assert_eq!(world.api.finish(&running)["result"]["findings"][0]["state"], "dismissed");
    let state = stored_state(&world);
    assert_eq!(state["head_sha"], project.pull.head_sha());
    let findings =
        state["findings"].as_array().unwrap().iter().map(|t| json!([t["finding"]["id"], t["finding"]["state"]]));
    assert_eq!(findings.collect::<Vec<_>>(), [json!([id, "dismissed"])]);
    assert_eq!(world.runs_charged(), 2);
}

#[test]
fn memory_is_bounded_and_written_only_by_completed_runs_on_trusted_heads() {
    let model = ScriptedModel::start(|call| match call.turn() {
        0 => ModelReply::call("remember", json!({"note": format!("Fact {} {}", call.index, "é".repeat(250))})),
        _ if call.raw.contains("GIVE UP") => ModelReply::call("report_blocker", json!({"reason": "Stuck."})),
        _ => ModelReply::review(json!([])),
    });
    let world = with_worker(model, &[("PLORI_TRUSTED_OWNERS", "octo")]);
    let project = world.project("octo/shop");
    let review = |mut changes: Value| {
        changes["trigger"] = json!("rerun");
        world.reviewed(&project, changes)["status"].clone()
    };
    assert_eq!(review(json!({"from_fork": true})), "completed");
    assert_eq!(review(json!({"prompt": "GIVE UP"})), "failed");
    assert_eq!(world.service.sql("select count(*) from memories"), "0");

    world.service.sql(
        "insert into memories (agent_id, note, by_maintainer) select id, 'Rule ' || n, n < 50 from agents, generate_series(1, 50) n",
    );
    assert_eq!(review(json!({})), "completed");
    assert!(world.model.calls().last().unwrap().raw.contains("Rule 49"));
    let notes = "select count(*), count(*) filter (where by_maintainer), count(*) filter (where note like 'Fact%') from memories";
    assert_eq!(world.service.sql(notes), "50|49|1");
    world.service.sql("update memories set by_maintainer = true");
    assert_eq!(review(json!({})), "completed");
    assert_eq!(world.service.sql(notes), "50|50|1");
}

#[test]
fn dismissals_outlast_the_models_notes_until_they_fill_half_of_the_memory() {
    for (dismissals, forgotten) in [(25, "Note 26"), (26, "Note 1")] {
        let (world, _gate) = gated_world();
        let project = world.project("octo/shop");
        let id = world.reviewed(&project, json!({}))["result"]["findings"][0]["id"].clone();
        world.service.sql(&format!(
            "insert into memories (agent_id, note, by_maintainer, is_dismissal)
             select id, 'Note ' || n, false, n <= {dismissals} from agents, generate_series(1, 50) n order by n"
        ));
        world.reviewed(&project, json!({"command": "dismiss", "finding_id": id, "reason": "Intended."}));
        let gone = "select 'Note ' || n from generate_series(1, 50) n except select note from memories";
        assert_eq!(world.service.sql(gone), forgotten);
        assert_eq!(world.service.sql("select is_dismissal from memories where note like '%Intended.'"), "t");
    }
}
