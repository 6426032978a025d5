use std::fs;
use std::process::Command;

use plori_testkit::process::scratch;
use plori_testkit::repo::TestRepo;
use serde_json::{Value, json};

use crate::{Finished, assert_says, in_checkout, run, service};

pub const WORKFLOW: &str = ".github/workflows/plori.yml";
const FORKS: &str = ".github/workflows/plori-forks.yml";
const AGENT: &str = "0198c5a4-7b1e-7c32-9d55-3f6f1c0a9e11";

pub fn init(repo: &TestRepo, args: &[&str]) -> Finished {
    run(service().command().arg("init").args(args).current_dir(repo.path()))
}

pub fn read(repo: &TestRepo, path: &str) -> String {
    fs::read_to_string(repo.path().join(path)).expect(path)
}

pub fn yaml(repo: &TestRepo, path: &str) -> Value {
    serde_saphyr::from_str(&read(repo, path)).unwrap()
}

#[track_caller]
pub fn assert_changes_nothing(repo: &TestRepo, args: &[&str]) {
    repo.commit("Set up Plori");
    init(repo, args).expect(0, &["kept"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

/// With the real reusable workflow in reach, so that the caller's inputs and secrets are checked against it.
#[track_caller]
pub fn assert_is_valid(repo: &TestRepo, path: &str) {
    let local = TestRepo::new();
    for name in ["review.yml", "standalone.yml"] {
        let path = format!(".github/workflows/{name}");
        local.write(&path, fs::read(in_checkout(&path)).unwrap());
    }
    local.write(path, read(repo, path).replace("plori-review/plori/", "./").replace("@v1", ""));
    run(Command::new("actionlint").args(["-ignore", "label .* is unknown", path]).current_dir(local.path()))
        .expect(0, &[]);
}

#[test]
fn it_writes_a_valid_workflow_for_each_way_of_reviewing() {
    for (args, file, with) in [
        (
            &["--api-base", "https://review.example.com/"][..],
            "review",
            json!({"api-base": "https://review.example.com"}),
        ),
        (&["--agent-id", AGENT], "review", json!({"agent-id": AGENT})),
        (&["--standalone"], "standalone", Value::Null),
        (&[], "review", Value::Null),
    ] {
        let repo = TestRepo::new();
        init(&repo, args).expect(0, &["wrote     .github/workflows/plori.yml"]);
        let job = &yaml(&repo, WORKFLOW)["jobs"]["review"];
        assert_eq!(job["uses"], format!("plori-review/plori/.github/workflows/{file}.yml@v1"));
        assert_eq!(job["with"], with);
        assert_is_valid(&repo, WORKFLOW);
        assert_changes_nothing(&repo, args);
        assert_changes_nothing(&repo, &[]);
    }
}

#[test]
fn an_edited_workflow_is_kept_and_an_unedited_one_follows_the_flags() {
    let repo = TestRepo::new();
    init(&repo, &[]).expect(0, &["variable PLORI_API_BASE"]);
    init(&repo, &["--api-base", "https://one.example.com"]).expect(0, &["wrote"]);

    let edited = format!("\u{feff}{}      prompt: Mind the tax rules\n", read(&repo, WORKFLOW)).replace('\n', "\r\n");
    let renamed = ".github/workflows/code-review.yaml";
    repo.remove(WORKFLOW).write(renamed, &edited);
    assert_changes_nothing(&repo, &["--api-base", "https://two.example.com"]);

    init(&repo, &["--api-base", "https://two.example.com", "--replace"]).expect(0, &["archived"]);
    assert_says(&read(&repo, renamed), &["two.example.com"]);
    assert_eq!(read(&repo, ".github/archive/code-review.yaml.disabled"), edited);
}

#[test]
fn a_new_address_keeps_what_earlier_flags_chose() {
    for flags in [&["--ghes", "--agent-id", AGENT][..], &["--action-ref", "acme/plori@0123abc"]] {
        let repo = TestRepo::new();
        init(&repo, &[flags, &["--api-base", "https://one.example.com"]].concat()).expect(0, &[]);
        let before = read(&repo, WORKFLOW);
        init(&repo, &["--api-base", "https://two.example.com"]).expect(0, &["wrote"]);
        assert_eq!(read(&repo, WORKFLOW), before.replace("one.example", "two.example"));
    }
    init(&TestRepo::new(), &["--ghes"]).expect(0, &["--agent-id"]);
    init(&TestRepo::new(), &["--standalone", "--api-base", "https://one.example.com"]).expect(2, &["cannot be used"]);
}

#[test]
fn forks_get_a_companion_that_follows_the_workflow() {
    let repo = TestRepo::new();
    init(&repo, &["--api-base", "https://one.example.com", "--forks"]).expect(0, &[]);
    assert_is_valid(&repo, FORKS);
    init(&repo, &["--api-base", "https://two.example.com"]).expect(0, &[]);
    assert_says(&read(&repo, FORKS), &["two.example.com"]);
    init(&repo, &["--standalone"]).expect(0, &["archived  .github/workflows/plori-forks.yml"]);
    init(&repo, &["--forks"]).expect(2, &["--forks needs a workflow that signs in to a service"]);

    let edited = TestRepo::new();
    init(&edited, &[]).expect(0, &[]);
    edited
        .write(WORKFLOW, read(&edited, WORKFLOW).replace("Plori review", "Checks") + "    with: {prompt: Be brief}\n");
    init(&edited, &["--forks"]).expect(0, &[]);
    let companion = yaml(&edited, FORKS);
    assert_eq!(companion["on"], json!({"workflow_run": {"workflows": ["Checks"], "types": ["completed"]}}));
    assert_eq!(companion["jobs"]["review"]["with"], json!({"prompt": "Be brief"}));
    assert_changes_nothing(&edited, &["--forks"]);
}

#[test]
fn enterprise_server_gets_its_own_copy_of_the_workflow_and_the_action() {
    for args in
        [&["--ghes", "--api-base", "https://review.example.com", "--agent-id", AGENT][..], &["--ghes", "--standalone"]]
    {
        let repo = TestRepo::new();
        init(&repo, args).expect(0, &[]);
        assert_eq!(yaml(&repo, WORKFLOW)["jobs"]["review"]["uses"], "./.github/workflows/plori-review.yml");
        run(Command::new("actionlint").current_dir(repo.path())).expect(0, &[]);

        for job in yaml(&repo, ".github/workflows/plori-review.yml")["jobs"].as_object().unwrap().values() {
            let steps = job["steps"].as_array().unwrap();
            assert_eq!(job["permissions"]["contents"], "read");
            assert_eq!(steps[0]["with"]["ref"], "${{ github.event.repository.default_branch }}");
            let actions: Vec<_> = steps.iter().filter_map(|step| step["uses"].as_str()).collect();
            assert_eq!(actions, ["actions/checkout@v4", "./.plori/.github/actions/plori"]);
        }
        let copy = repo.path().join(".github/actions/plori");
        run(Command::new("diff").arg("-r").arg(in_checkout("action/src")).arg(copy.join("src"))).expect(0, &[]);
        let mut action = Command::new("node");
        run(action.arg(copy.join("src/main.cjs")).env("INPUT_MODE", "wrong").env_remove("GITHUB_OUTPUT"))
            .expect(1, &["::error::mode"]);

        repo.write(".github/actions/plori/src/main.cjs", "// patched");
        assert_changes_nothing(&repo, args);
        init(&repo, &["--ghes", "--replace"]).expect(0, &["archived  .github/actions/plori"]);
        assert_eq!(read(&repo, ".github/archive/plori.disabled/src/main.cjs"), "// patched");
        assert_ne!(read(&repo, ".github/actions/plori/src/main.cjs"), "// patched");
    }
}

#[test]
fn the_skill_is_installed_alone_from_any_folder() {
    let repo = TestRepo::new();
    repo.write("src/a.py", "");
    let with_a_service = service().env("PLORI_API_BASE", "https://review.example.com");
    run(with_a_service.command().args(["init", "--skill"]).current_dir(repo.path().join("src"))).expect(0, &[]);
    assert!(read(&repo, ".claude/skills/plori/SKILL.md").starts_with("---\nname: plori\n"));
    assert!(!repo.path().join(".github").exists());

    repo.write(".agents/skills/plori/SKILL.md", "my own");
    assert_changes_nothing(&repo, &["--skill"]);
}

#[test]
fn it_writes_only_inside_a_repository() {
    let elsewhere = scratch();
    run(service().command().arg("init").current_dir(&elsewhere)).expect(2, &["not a Git repository"]);

    let repo = TestRepo::new();
    init(&repo, &["--api-base", "http://review.example.com"]).expect(2, &["only on loopback"]);
    repo.symlink(".github", elsewhere.path().to_str().unwrap());
    init(&repo, &["--skill", "--standalone"]).expect(2, &["leads out of the repository"]);
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 0);
    assert!(!repo.path().join(".claude").exists());
}
