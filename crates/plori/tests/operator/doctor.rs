use plori_testkit::github::GitHub;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::scratch;

use crate::{run, service, write_program};

#[test]
fn it_passes_beside_a_working_server() {
    let (github, model) = (GitHub::start(), ScriptedModel::sequence([ModelReply::text("ok")]));
    let service = service().github(&github).model(&model).managed_postgres().start();

    let report = run(service.command().arg("doctor")).expect(0, &[]);
    let verdicts: Vec<_> = report.text.lines().map(|line| line[..16].trim_end()).collect();
    assert_eq!(
        verdicts,
        ["ok    database", "ok    sandbox", "ok    git", "ok    model", "ok    access", "ok    issuer"]
    );
    assert_eq!(model.count(), 1);
    assert_eq!(service.get("/readyz").unwrap().0, 200);
}

#[test]
fn it_reports_every_failure_with_its_fix() {
    let (github, model) = (GitHub::start(), ScriptedModel::sequence([ModelReply::error(401, "bad key")]));
    github.set_issuer_down(true);
    let folder = scratch();
    write_program(&folder.path().join("git"), "echo git version 2.9.5");
    let broken = service()
        .github(&github)
        .env("PATH", folder.path())
        .env("PLORI_DATA_DIR", folder.path().join("data"))
        .env("PLORI_DATABASE_URL", format!("postgres://plori@localhost/plori?host={}", folder.path().display()))
        .env_remove("PLORI_ALLOWED_OWNERS");

    let report = run(broken.clone().model(&model).command().arg("doctor")).expect(
        1,
        &[
            "FAIL  database  cannot connect to the database in PLORI_DATABASE_URL",
            "FAIL  sandbox",
            "bubblewrap",
            "FAIL  git       \"git version 2.9.5\" is too old. Install Git 2.36",
            "FAIL  model",
            "LLM_API_KEY",
            "warn  access    No GitHub owner is served yet",
            "warn  issuer",
        ],
    );
    assert!(!report.text.contains(ScriptedModel::KEY));
    run(broken.command().arg("doctor")).expect(1, &["FAIL  model     No model is configured", "export LLM_BASE_URL="]);
}
