//! `plori review` of uncommitted work, from its start to its exit.

use plori_testkit::github::{GitHub, Visibility};
use plori_testkit::model::ScriptedModel;
use plori_testkit::process::scratch;
use plori_testkit::repo::TestRepo;
use plori_testkit::service::Service;

use crate::Options;
use crate::fixtures::{Project, code, label, module};
use crate::samples::{medians, time, time_command};
use crate::stage::let_cool;
use crate::table::Row;

pub fn measure(options: &Options) -> Vec<Row> {
    let github = GitHub::start();
    let repository = |name: &str| github.create_repository(&format!("local/{name}"), Visibility::Public);
    let small = review(options, "a small repository", &Project::new(repository("small")).local);
    let large = options.repositories.iter().map(|source| {
        let project = Project::borrowing(source, repository(&label(source)));
        project.local.git(&["reset", "--quiet", "--hard"]);
        review(options, &label(source), &project.local)
    });
    [small].into_iter().chain(large).collect()
}

fn review(options: &Options, name: &str, checkout: &TestRepo) -> Row {
    let (model, cache) = (ScriptedModel::clean(), scratch());
    let plori = Service::builder(&options.plori).model(&model).env("PLORI_CACHE_DIR", cache.path());
    let mut command = plori.env("PLORI_EGRESS_ALLOW", "none").command();
    command.args(["review", "--base", "HEAD", "--set", "setup=true"]).current_dir(checkout.path());
    // Git reads every file that is as new as its index, and nobody reviews in the second that they check out.
    let_cool();
    checkout.git(&["status"]);
    let [took, status] = medians((1..8).map(|round| {
        checkout.write(module(1), code(round, 0..50));
        [time_command(&mut command), time(|| checkout.git(&["status", "--porcelain"]))]
    }));
    assert_eq!(model.count(), 7);
    Row::new(format!("`plori review` of 50 uncommitted lines: {name}"), took).against("`git status`", status)
}
