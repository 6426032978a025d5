//! What the model is sent.

use std::collections::{HashMap, HashSet};

use plori_testkit::model::{ModelCall, ModelReply};
use serde_json::json;

use crate::fixtures::{Project, code, module};
use crate::stage::{Stage, service};
use crate::table::{Figure, Row, Target};
use crate::{Options, robin};

pub fn of_pushes(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let project = Project::new(stage.repository("orders"));
    let local = &project.local;
    local.branch("topic");
    let pull = project.add_modules(1..21, 50);
    let row = |title: &str| {
        let robin = options.robin.as_ref().map(|robin| robin::review(robin, &pull, "synchronize").model_bytes);
        Row::new(title, Figure::Bytes(stage.review(&pull).model_bytes())).against_any("Robin", robin.map(Figure::Bytes))
    };
    let opened = row("Model bytes: 1,000 lines in 20 files");

    local.write(module(7), code(7, 0..55));
    project.push(&pull);
    let pushed = row("Model bytes: a 5-line push to 1,000 lines in 20 files").target(Target::RatioAtMost(0.2));

    local.switch("main").write("README.md", "# Orders and invoices\n");
    project.push_main();
    local.switch("topic").git(&["rebase", "main"]);
    pull.push(local.path(), "HEAD");
    vec![opened, pushed, row("Model bytes: a plain rebase").target(Target::AtMost(Figure::Bytes(0)))]
}

/// A review of several bundles and four turns, in each protocol.
pub fn cache_use(options: &Options) -> Vec<Row> {
    let (mut followers, mut broken, mut bundles, mut strays) = (0, 0, 0, 0);
    for api in ["chat", "responses", "messages"] {
        let stage = Stage::of(service(options).env("LLM_API", api));
        stage.play([0, 1, 2].map(|number| ModelReply::call("read_file", json!({"path": module(number)}))));
        let pull = Project::new(stage.repository("orders")).add_modules(1..101, 50);
        stage.review_with(&pull, &json!({"max-diff-size": "50000"}));

        let calls = stage.model.calls();
        let mut latest = HashMap::new();
        for call in &calls {
            let conversation = call.prompt();
            let before = latest.insert(conversation, call);
            followers += usize::from(call.turn() > 0);
            broken += usize::from(call.turn() > 0 && !before.is_some_and(|before| extends(call, before)));
        }
        let prefixes: HashSet<_> = latest.values().map(|call| prefix(call)).collect();
        assert!(latest.len() > 1, "the diff fits one bundle");
        bundles += latest.len();
        strays += prefixes.len() - 1;
    }
    let none = |title: String, count| Row::new(title, Figure::Count(count)).target(Target::AtMost(Figure::Count(0)));
    vec![
        none(format!("Requests that do not extend the one before, of {followers}"), broken),
        none(format!("Bundles with a prefix of their own, of {bundles}"), strays),
    ]
}

/// The tools, the system prompt, and what the user says before the bundle's own files.
fn prefix(call: &ModelCall) -> String {
    let prompt = call.prompt();
    let shared = &prompt[..prompt.find("orders/part_").expect("a changed file")];
    format!("{}{}{shared}", call.body["tools"], call.system)
}

fn extends(call: &ModelCall, before: &ModelCall) -> bool {
    prefix(call) == prefix(before) && call.messages.starts_with(&before.messages)
}
