//! Each tool is timed from the model's call to the request that carries its result.

use std::path::Path;
use std::time::Duration;

use plori_testkit::model::ModelReply;
use serde_json::{Value, json};

use super::first_request::{no_setup, warm_up};
use crate::Options;
use crate::fixtures::{Project, label};
use crate::samples::{median_of, medians, time_command};
use crate::stage::{Stage, let_cool};
use crate::table::Row;

/// In the last file by name, so that no search can stop early.
const RARE: &str = "settle_rare_invoice";

struct Use {
    title: &'static str,
    tool: &'static str,
    arguments: Value,
    expected: &'static str,
    /// What a person with a checkout would run.
    baseline: (&'static str, &'static [&'static str]),
}

fn uses() -> [Use; 7] {
    let grep = |title, pattern: &str, expected, command| Use {
        title,
        tool: "grep",
        arguments: json!({"pattern": pattern}),
        expected,
        baseline: ("`git grep`", command),
    };
    let symbol = |title, name: &str, expected, command| Use {
        tool: "find_symbol",
        arguments: json!({"name": name}),
        ..grep(title, name, expected, command)
    };
    [
        Use {
            title: "`read_file`",
            tool: "read_file",
            arguments: json!({"path": "zz/invoice.py"}),
            expected: RARE,
            baseline: ("`git show`", &["show", "HEAD:zz/invoice.py"]),
        },
        Use {
            title: "`list_files`",
            tool: "list_files",
            arguments: json!({}),
            expected: "zz/",
            baseline: ("`git ls-files`", &["ls-files"]),
        },
        grep("`grep`, a review's first", RARE, RARE, &["grep", "-nI", RARE]),
        grep("`grep`, a regular expression", "[a-z]+_rare_[a-z]+", RARE, &["grep", "-nIE", "[a-z]+_rare_[a-z]+"]),
        grep("`grep`, a common word", "return", "There are more", &["grep", "-nI", "return"]),
        symbol("`find_symbol`, a rare name", RARE, "zz/invoice.py:1", &["grep", "-nIw", RARE]),
        symbol("`find_symbol`, a common name", "message", "There are more", &["grep", "-nIw", "message"]),
    ]
}

pub fn measure(options: &Options, source: &Path) -> Vec<Row> {
    let stage = Stage::new(options);
    let project = Project::borrowing(source, stage.repository("large"));
    let local = &project.local;
    local.git(&["reset", "--quiet", "--hard"]);
    local.write("zz/invoice.py", format!("def {RARE}(invoice):\n    return invoice.total\n"));
    let (pull, report) = project.break_script(0);
    warm_up(&stage, &pull);
    stage.play([report]);
    let review = |round| {
        let pull = project.break_script(round).0;
        let_cool();
        stage.review_with(&pull, &no_setup())
    };
    let proof = |round| review(round).proof();
    let (first_proof, proof) = (proof(1), medians((2..5).map(|round| [proof(round)]))[0]);

    let calls = uses().map(|it| ModelReply::call(it.tool, it.arguments));
    let run = ModelReply::call("run", json!({"command": "cat zz/invoice.py"}));
    stage.play([&calls[..], &[run.clone(), run]].concat());
    let [tools @ .., first_run, next_run]: [Duration; 9] = medians((5..8).map(|round| {
        let review = review(round);
        std::array::from_fn(|turn| review.after_turn(turn, uses().get(turn).map_or(RARE, |it| it.expected)))
    }));

    let name = |title| format!("{title}: {}", label(source));
    let row = |(it, took): (Use, Duration)| {
        let (command, arguments) = it.baseline;
        Row::new(name(it.title), took).against(command, median_of(3, || time_command(local.command().args(arguments))))
    };
    let mut rows: Vec<_> = uses().into_iter().zip(tools).map(row).collect();
    rows.extend([
        Row::new(name("`run`, a review's first"), first_run),
        Row::new(name("`run`, the next"), next_run),
        Row::new(name("A proof of a script, the first"), first_proof),
        Row::new(name("A proof of a script, warm"), proof),
    ]);
    rows
}
