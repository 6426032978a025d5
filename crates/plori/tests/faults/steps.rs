//! One run held at each step of a review, so that a fault meets them all at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use plori_testkit::api::{Gate, Project, Run, World};
use plori_testkit::github::Fault;
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use plori_testkit::process::mentioning;
use plori_testkit::service::{Service, ServiceBuilder};
use plori_testkit::wait;
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_at_rest, assert_ends, columns, start_worker};

/// The worker has no room for the last.
const STEPS: [&str; 7] = ["fetch", "setup", "model", "command", "proof", "judge", "queue"];

pub struct Steps {
    pub worker: Service,
    /// Its service is an API process.
    pub world: World,
    pub runs: Vec<Run>,
    hold: Hold,
}

/// A program that every sandbox is shown, and that waits until the test lets it go.
pub struct Hold {
    folder: TempDir,
    gate: Gate,
}

impl Hold {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempdir().unwrap();
        let script = "until [ -e \"${0%/*}/released\" ]; do sleep 0.2; done; echo let go\n";
        fs::write(folder.path().join("hold"), script).unwrap();
        Self { folder, gate: Gate::default() }
    }

    pub fn shown_to(&self, builder: ServiceBuilder) -> ServiceBuilder {
        builder.env("PLORI_SANDBOX_MOUNTS", self.folder.path())
    }

    pub fn command(&self, name: &str) -> String {
        format!("sh {}/hold {name}", self.folder.path().display())
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait::until(&format!("the command that holds {name}"), || mentioning(&self.command(name)).pop());
    }

    pub fn release(&self) {
        fs::write(self.folder.path().join("released"), "").unwrap();
        self.gate.open();
    }
}

impl Steps {
    pub fn reach(builder: ServiceBuilder) -> Self {
        let hold = Hold::new();
        let builder = hold.shown_to(builder).role("api").env("PLORI_WORKER_RUNS", (STEPS.len() - 1).to_string());
        let world = World::start(builder.env("PLORI_GIT_STALL_SECONDS", "600"), model(&hold));
        let worker = start_worker(&world);
        world.github.inject("POST /fetch/shop", usize::MAX, Fault::Stall);
        let start = |step: &str| {
            let settings = if step == "setup" { json!({"setup": hold.command(step)}) } else { json!({}) };
            let project = world.project(&format!("{step}/shop"));
            world.review(&project, json!({"prompt": format!("STOP AT {step}"), "settings": settings}))
        };
        let runs = STEPS.map(start).into();

        ["setup", "command", "proof"].into_iter().for_each(|step| hold.wait_for(step));
        wait::until("the fetch", || (world.github.count("POST /fetch/shop") > 0).then_some(()));
        wait::until("the reviewer and the judge", || {
            (world.model.calls().iter().filter(|call| is_held(call)).count() == 2).then_some(())
        });
        let steps = Self { worker, world, runs, hold };
        assert_eq!(steps.each("status"), "running running running running running running queued");
        steps
    }

    /// A column of each run, in the order of the steps.
    pub fn each(&self, column: &str) -> String {
        self.runs.iter().map(|run| columns(&self.world, run, column)).collect::<Vec<_>>().join(" ")
    }

    pub fn release(&self) {
        self.world.github.clear_faults();
        self.hold.release();
    }

    /// Every run gives the review that it would have given without the fault, and is charged once.
    #[track_caller]
    pub fn assert_all_complete(&self) {
        self.release();
        let pages: Vec<_> = std::thread::scope(|scope| {
            let follow = |run| scope.spawn(move || assert_ends(&self.world, run, "completed"));
            let jobs: Vec<_> = self.runs.iter().map(follow).collect();
            jobs.into_iter().map(|job| job.join().unwrap()).collect()
        });
        for (step, page) in STEPS.into_iter().zip(pages) {
            let findings = page["result"]["findings"].as_array().unwrap();
            let evidence: Vec<_> = findings.iter().map(|finding| &finding["evidence"]).collect();
            assert_eq!(evidence, [if step == "proof" { "reproduced" } else { "traced" }], "{step}: {page}");
        }
        assert_at_rest(&self.world, [&self.worker], STEPS.len() as u32);
    }
}

fn stops_at(call: &ModelCall, step: &str) -> bool {
    call.raw.contains(&format!("STOP AT {step}"))
}

fn is_held(call: &ModelCall) -> bool {
    stops_at(call, if call.is_judge() { "judge" } else { "model" })
}

/// Reports the bug, unless a command that it ran went wrong.
fn model(hold: &Hold) -> ScriptedModel {
    let (gate, command, proof) = (hold.gate.clone(), hold.command("command"), hold.command("proof"));
    ScriptedModel::start(move |call| {
        if is_held(call) {
            gate.pass();
        }
        let mut finding = Project::finding();
        if stops_at(call, "proof") {
            finding["repro"] = json!({"command": format!("{proof}; grep -F 'sum(prices)' cart.py")});
        }
        match call.turn() {
            _ if call.is_judge() => ModelReply::confirm(),
            0 if stops_at(call, "command") => ModelReply::call("run", json!({"command": command})),
            0 if stops_at(call, "setup") => ModelReply::call("run", json!({"command": "echo let go"})),
            1 if call.last_text() != "The command exited with 0.\nlet go\n" => {
                ModelReply::call("report_blocker", json!({"reason": call.last_text()}))
            }
            _ => ModelReply::review(json!([finding])),
        }
    })
}
