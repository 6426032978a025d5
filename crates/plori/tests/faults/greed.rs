//! One run that goes over every limit, beside another tenant's.

use plori_testkit::api::World;
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::json;

use crate::steps::Hold;
use crate::{assert_at_rest, assert_ends, columns, service};

/// Each wants a few times its limit and no more, so that a missing guard fails the test and spares the machine.
const GREED: [(&str, u32, &str); 5] = [
    ("python3 -c 'b\"x\" * (600 << 20)'", 120, "was killed at the memory limit"),
    ("for n in $(seq 200); do sleep 600 & done", 120, "was stopped at the limit on processes"),
    ("yes | head -c 20000000", 120, "bytes omitted"),
    ("trap '' TERM; while :; do :; done", 1, "timed out"),
    ("head -c 64000000 /dev/zero >big; sleep 60", 120, "was killed at the disk limit"),
];

#[test]
fn a_greedy_run_is_stopped_at_each_limit_and_its_neighbour_notices_nothing() {
    let hold = Hold::new();
    let waiting = hold.command("neighbour");
    let model = ScriptedModel::start(move |call| match (call.raw.contains("GREEDY"), call.turn()) {
        (true, turn) if turn < GREED.len() => {
            ModelReply::call("run", json!({"command": GREED[turn].0, "timeout_seconds": GREED[turn].1}))
        }
        (false, 0) => ModelReply::call("run", json!({"command": waiting, "timeout_seconds": 600})),
        _ => ModelReply::review(json!([])),
    });
    let limits =
        [("PLORI_SANDBOX_MEMORY_MB", "192"), ("PLORI_SANDBOX_PROCESSES", "64"), ("PLORI_SANDBOX_DISK_MB", "16")];
    let world = World::start(hold.shown_to(service()).envs(limits), model);
    let neighbour = world.review(&world.project("ann/shop"), json!({}));
    hold.wait_for("neighbour");

    assert_ends(&world, &world.review(&world.project("bob/shop"), json!({"prompt": "GREEDY"})), "completed");
    let last = world.model.calls().pop().unwrap();
    assert_eq!(last.tool_results().len(), GREED.len());
    for (result, (command, _, expected)) in last.tool_results().into_iter().zip(GREED) {
        assert!(result.contains(expected), "{command}: {result}");
    }
    hold.release();
    assert_ends(&world, &neighbour, "completed");
    assert_eq!(world.model.calls().pop().unwrap().last_text(), "The command exited with 0.\nlet go\n");
    assert_eq!(columns(&world, &neighbour, "attempts"), "1");
    assert_at_rest(&world, [&world.service], 2);
}
