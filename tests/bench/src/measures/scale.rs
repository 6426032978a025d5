//! Many reviews at once, and very large ones.

use std::time::Duration;

use plori_testkit::model::ModelReply;
use serde_json::json;

use crate::fixtures::{Project, module};
use crate::samples::{in_parallel, median};
use crate::stage::{Stage, clean};
use crate::table::{Figure, Row, Target};
use crate::{Options, memory};

const REVIEWS: usize = 100;
const TURNS: usize = 10;

/// Each is the first review of a repository of its own, and reads or searches in every turn but the last.
pub fn parallel_reviews(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let pulls =
        in_parallel(REVIEWS + 1, 2, |number| Project::new(stage.repository(&number.to_string())).add_modules(1..5, 50));
    stage.script(|call| {
        let reply = match call.turn() {
            turn if turn == TURNS - 1 => clean(),
            0 => ModelReply::call("list_files", json!({})),
            turn @ 1..=4 => ModelReply::call("read_file", json!({"path": module(turn)})),
            turn @ (5 | 6) => ModelReply::call("grep", json!({"pattern": format!(r"fees\[{turn}")})),
            turn => ModelReply::call("find_symbol", json!({"name": format!("apply_rule_1_{turn}")})),
        };
        reply.after(Duration::from_secs(2))
    });
    let alone = stage.review(&pulls[REVIEWS]).took;
    let review_all = || in_parallel(REVIEWS, REVIEWS, |number| stage.review(&pulls[number]).took);
    let (times, peak) = memory::peak_during(stage.service.pid(), review_all);
    assert_eq!(stage.model.count(), (REVIEWS + 1) * TURNS);
    vec![
        Row::new("100 ten-turn reviews at once: peak memory, with Git's", Figure::Memory(peak))
            .target(Target::AtMost(Figure::Memory(1_000_000_000))),
        Row::new("100 ten-turn reviews at once: the slowest", times.into_iter().max().unwrap())
            .against("alone", alone)
            .target(Target::RatioAtMost(2.0)),
    ]
}

pub fn large_diffs(options: &Options) -> Vec<Row> {
    let shapes = [("in 1,000 files", [(100, 50), (1000, 50)]), ("in one file", [(1, 5000), (1, 50_000)])];
    let rows = shapes.into_iter().flat_map(|(shape, sizes)| {
        let [small, large] = sizes.map(|(files, lines)| review_diff(options, files, lines));
        ["time", "peak memory"].into_iter().zip(large.into_iter().zip(small)).map(move |(what, (large, small))| {
            Row::new(format!("50,000 lines {shape}: {what}"), large)
                .against("5,000 lines", small)
                .target(Target::RatioAtMost(11.0))
        })
    });
    rows.collect()
}

/// On a new service, so that its peak memory is this diff's.
fn review_diff(options: &Options, files: usize, lines: usize) -> [Figure; 2] {
    let stage = Stage::new(options);
    let took = median((0..3).map(|round| {
        let modules = 1 + round * files..1 + (round + 1) * files;
        let review = stage.review(&Project::new(stage.repository(&round.to_string())).add_modules(modules, lines));
        assert!(review.model_bytes() > 40 * files * lines, "part of the diff did not reach the model");
        review.took
    }));
    [took.into(), Figure::Memory(memory::high_water(stage.service.pid()))]
}
