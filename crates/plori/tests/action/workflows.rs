//! The workflow files themselves, called as `plori init` calls them, under `act`.

use std::process::Command;

use plori_review::workflow::{Caller, Reviewer};
use plori_testkit::github::Permissions;
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::scratch;
use plori_testkit::repo::TestRepo;

use crate::scene::{BUG_TITLE, Scene, assert_has, assert_lacks, traced_finding};
use crate::standalone::path_with_plori;

/// Runs the caller and gives whether it passed, with its log. `secrets` must include every one that it passes on.
fn act(scene: &Scene, run: &WorkflowRun, mut caller: Caller, secrets: &[(&str, String)]) -> (bool, String) {
    let (checkout, cache) = (TestRepo::new(), scratch());
    let file = caller.uses.split(['/', '@']).nth(4).unwrap().to_owned();
    let workflow = std::fs::read_to_string(format!("{}/.github/workflows/{file}", crate::scene::ROOT)).unwrap();
    caller.uses = format!("./.github/workflows/{file}");
    // act does not know `$/`, so the Action is given a name and that name is pointed at this checkout's copy.
    checkout.write(format!(".github/workflows/{file}"), workflow.replace("uses: $/action", "uses: local/plori@v1"));
    checkout.write("caller.yml", caller.to_string()).write("event.json", run.payload().to_string()).commit("Add");
    let action = cache.path().join("action");
    std::fs::create_dir(&action).unwrap();
    let mut copy = Command::new("cp");
    copy.current_dir(format!("{}/action", crate::scene::ROOT)).args(["-R", "action.yml", "package.json", "src"]);
    assert!(copy.arg(&action).status().unwrap().success());

    let mut act = Command::new("act");
    act.current_dir(checkout.path()).env_clear().env("PATH", path_with_plori()).env("HOME", cache.path());
    act.env("ACT_DISABLE_VERSION_CHECK", "1").arg(run.event_name());
    act.args(["--workflows", "caller.yml", "--eventpath", "event.json", "--no-cache-server", "--action-offline-mode"]);
    act.args(["--platform", "ubuntu-latest=-self-hosted", "--platform", "big=-self-hosted"]);
    act.args(["--container-daemon-socket", "-", "--local-repository"])
        .arg(format!("local/plori@v1={}", action.display()));
    // act gives every job the same token and variables, whatever its permissions.
    let token = [(
        "GITHUB_TOKEN",
        scene.repository.job_token(Permissions { contents: Permissions::READ.contents, ..Permissions::COMMENT }),
    )];
    for (name, value) in token.iter().chain(secrets) {
        act.arg("--secret").arg(format!("{name}={value}"));
    }
    for (name, value) in run.context_env().into_iter().chain(run.oidc_env()) {
        act.arg("--env").arg(format!("{name}={value}"));
    }
    let output = act.output().expect("act is installed");
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn caller(reviewer: Reviewer) -> Caller {
    Caller::new(reviewer, Some(Default::default()))
}

#[test]
fn the_review_workflow_reviews_and_posts_a_failure_above_the_review() {
    let model = ScriptedModel::sequence([
        ModelReply::review(serde_json::json!([traced_finding()])),
        ModelReply::confirm(),
        ModelReply::error(401, "Incorrect API key provided"),
    ]);
    let scene = Scene::new();
    let service = scene.serve(&model);
    let mut caller = caller(Reviewer::Service { api_base: service.url().into() });
    let (passed, log) = act(&scene, &scene.opened(), caller.clone(), &[]);
    assert!(passed, "{log}");
    assert_has(&scene.comment(), &[BUG_TITLE]);
    assert_eq!(scene.pull.review_comments().len(), 1);

    caller.inputs.insert("runner".into(), r#"["big"]"#.into());
    let (passed, log) = act(&scene, &scene.say("dev", "/Review"), caller, &[]);
    assert!(!passed, "{log}");
    assert_has(&scene.comment(), &["failed", BUG_TITLE]);
    assert_eq!(scene.pull.comments()[1].reactions, ["eyes"]);
}

#[test]
fn help_and_other_comments_do_not_start_the_reviewing_job() {
    let scene = Scene::new();
    let caller = caller(Reviewer::Service { api_base: scene.github.url() });
    let (passed, log) = act(&scene, &scene.say("dev", "See /review"), caller.clone(), &[]);
    assert!(passed && scene.github.requests().is_empty(), "{log}");
    assert_lacks(&log, &["Run Main"]);

    let (passed, log) = act(&scene, &scene.say("dev", "/help"), caller, &[]);
    assert!(passed, "{log}");
    assert_lacks(&log, &["Run Main Review", "Run Main Post"]);
    assert_has(&scene.ours()[0].body, &["/dismiss"]);
}

#[test]
fn the_standalone_workflow_reviews_and_posts_as_another_identity() {
    let (scene, model) = (Scene::new(), ScriptedModel::finding(traced_finding()));
    let mut caller = caller(Reviewer::Standalone);
    caller.inputs.insert("release-url".into(), scene.github.url());
    caller.secrets.insert("COMMENT_TOKEN".into(), "${{ secrets.COMMENT_TOKEN }}".into());
    let mut secrets = model.env();
    secrets.push(("COMMENT_TOKEN", scene.github.personal_token("octo")));
    let (passed, log) = act(&scene, &scene.opened(), caller, &secrets);
    assert!(passed, "{log}");
    let comment = scene.pull.comments().remove(0);
    assert_has(&comment.body, &[BUG_TITLE, "<!-- plori-state "]);
    assert_eq!((comment.author.as_str(), scene.pull.review_comments().len()), ("octo", 1));
}
