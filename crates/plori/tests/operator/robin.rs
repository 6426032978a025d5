use plori_testkit::repo::TestRepo;
use serde_json::json;

use crate::assert_says;
use crate::init::{WORKFLOW, assert_changes_nothing, assert_is_valid, init, read, yaml};

const OLD: &str = ".github/workflows/ai.yml";
const SETTINGS: &str = ".github/plori.yml";

const CALLER: &str = "\
on:
  pull_request: {types: [opened], branches: [main]}
  issue_comment: {types: [created]}
jobs:
  ai:
    if: github.actor != 'renovate[bot]'
    uses: antongulin/robin/.github/workflows/review.yml@v2
    secrets:
      LLM_API_KEY: ${{ secrets.ROUTER_KEY }}
";

fn with_robin(workflow: &str) -> TestRepo {
    let repo = TestRepo::new();
    repo.write(OLD, workflow);
    repo
}

#[test]
fn its_defaults_triggers_and_secrets_carry_over() {
    let repo = with_robin(CALLER);
    init(&repo, &[]).expect(0, &["archived  .github/workflows/ai.yml", "pushes are not reviewed"]);

    assert_eq!(yaml(&repo, SETTINGS), json!({"request-changes": true, "review-on-synchronize": false}));
    let workflow = yaml(&repo, WORKFLOW);
    assert_eq!(workflow["on"]["pull_request"], json!({"types": ["opened"], "branches": ["main"]}));
    let job = &workflow["jobs"]["review"];
    assert_eq!(job["if"], "github.actor != 'renovate[bot]'");
    assert_eq!(job["uses"], "plori-review/plori/.github/workflows/standalone.yml@v1");
    assert_eq!(job["secrets"]["LLM_API_KEY"], "${{ secrets.ROUTER_KEY }}");
    assert_is_valid(&repo, WORKFLOW);

    assert!(!repo.path().join(OLD).exists());
    assert_eq!(read(&repo, ".github/archive/ai.yml.disabled"), CALLER);
    assert_changes_nothing(&repo, &[]);
}

#[test]
fn inputs_and_the_file_merge_as_they_did() {
    let inputs = r#"    with:
      fail-on-high: true
      max-comments: "15"
      max-diff-size: "9000"
      max-output-tokens: ""
      use-json-response-mode: "false"
      llm-temperature: ${{ vars.HEAT }}
      review-instructions: |
        Money is in cents: never floats.
        Mind "rounding".
      min-command-permission: maintain
      runner: '["self-hosted", "big"]'
      config-file: ci/robin.yml
      plumage: red
"#;
    let file = "# Ours\nmax-comments: 4\nmax-diff-size: 100\nrequest-changes: false # advise\nskip-paths:\n  - **/gen/**\n  - 'a b'\n";
    for saved in [file.to_owned(), format!("\u{feff}{}", file.replace('\n', "\r\n"))] {
        let repo = with_robin(&format!("{CALLER}{inputs}"));
        repo.write("ci/robin.yml", saved);
        init(&repo, &["--api-base", "https://review.example.com"]).expect(0, &["plumage was not carried over"]);

        assert_eq!(
            yaml(&repo, SETTINGS),
            json!({
                "max-comments": 4, "max-diff-size": 9000, "request-changes": false, "skip-paths": ["**/gen/**", "a b"],
                "fail-on-high": true, "json-response-mode": false, "review-on-synchronize": false,
            })
        );
        assert_says(&read(&repo, SETTINGS), &["# Ours\n", "# advise\n"]);
        let job = &yaml(&repo, WORKFLOW)["jobs"]["review"];
        assert_eq!(
            job["with"],
            json!({
                "api-base": "https://review.example.com", "llm-temperature": "${{ vars.HEAT }}", "min-command-permission": "maintain",
                "prompt": "Money is in cents: never floats.\nMind \"rounding\".\n", "runner": r#"["self-hosted", "big"]"#,
            })
        );
        assert!(job["secrets"].is_null(), "the model's key is not for a service");
        assert_is_valid(&repo, WORKFLOW);
    }
}

#[test]
fn a_workflow_that_does_other_work_and_existing_settings_are_left_alone() {
    let mixed = "\
on: [push, pull_request]
jobs:
  ci:
    runs-on: [self-hosted, linux]
    steps:
      - run: make test
      - uses: AntonGulin/robin@main
        with: {model: '${{ vars.MODEL }}', llm-api-key: '${{ env.KEY }}', github-token: '${{ secrets.BOT }}', request-changes: true,
          review-instructions: '${{ secrets.PROMPT }}'}
";
    let repo = with_robin(mixed);
    repo.write(SETTINGS, "request-changes: false").write(".github/robin.yml", "# Old\n\nmax-comments: 2\n");
    init(&repo, &[]).expect(
        0,
        &[
            "remove Robin from it by hand",
            "llm-api-key was not carried over",
            "review-instructions was not carried over",
        ],
    );

    assert_eq!(read(&repo, OLD), mixed);
    assert_eq!(
        yaml(&repo, SETTINGS),
        json!({"request-changes": false, "max-comments": 2, "review-on-synchronize": false})
    );
    let workflow = yaml(&repo, WORKFLOW);
    assert_eq!(workflow["on"], json!({"pull_request": null}));
    let job = &workflow["jobs"]["review"];
    assert_eq!(job["with"]["runner"], r#"["self-hosted","linux"]"#);
    assert_eq!(
        [&job["secrets"]["LLM_MODEL"], &job["secrets"]["COMMENT_TOKEN"]],
        ["${{ vars.MODEL }}", "${{ secrets.BOT }}"]
    );
    assert_is_valid(&repo, WORKFLOW);
    assert_changes_nothing(&repo, &[]);
}

#[test]
fn settings_that_do_not_convert_stop_it_before_any_change() {
    let repo = with_robin(CALLER);
    repo.write(".github/robin.yml", "max-comments: lots\n").commit("Use Robin");
    init(&repo, &[]).expect(2, &[".github/robin.yml", "max-comments must be"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}
