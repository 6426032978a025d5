use std::collections::BTreeMap;

use plori_review::settings::{self, AgentMode, Budget, Loaded, Number, REFERENCE, Settings};
use plori_review::{ReviewRequest, SkipRules};
use proptest::prelude::*;
use serde_json::{Value, json};

fn try_load(file: &str, inputs: Value) -> Result<Loaded, String> {
    let inputs: BTreeMap<String, Value> = serde_json::from_value(inputs).unwrap();
    settings::load(".github/plori.yml", file.as_bytes(), &inputs).map_err(|error| error.to_string())
}

fn load(file: &str) -> Settings {
    let loaded = try_load(file, json!({})).unwrap();
    assert_eq!(loaded.notices, Vec::<String>::new());
    loaded.settings
}

fn request(fields: Value) -> ReviewRequest {
    let mut request = json!({"repository": "o/r", "base_sha": "a".repeat(40), "head_sha": "b".repeat(40)});
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(request).unwrap()
}

#[test]
fn a_file_as_people_save_it_reads_like_the_plain_one() {
    let plain = load("max-comments: 0\nreview-drafts: false\nagent-mode: off\nskip-paths:\n  - gen/**\n");
    assert_eq!((plain.max_comments, plain.review_drafts, plain.agent_mode), (Number(0), false, AgentMode::Off));
    assert_eq!(plain.skip_paths.0, ["gen/**"]);
    for variant in [
        "\u{feff}max-comments: 0\r\nreview-drafts: false\r\nagent-mode: off\r\nskip-paths:\r\n  - gen/**\r\n",
        "# ours\nmax-comments: \"0\" # none\nreview-drafts: \"false\"\nagent-mode: 'off'\nskip-paths: [\"gen/**\"] # built",
        "---\nmax-comments: 0\n\nreview-drafts: off\nagent-mode: false\nskip-paths: gen/**\nsetup:\n",
        "{\"max-comments\": 0, \"review-drafts\": \"No\", \"agent-mode\": \"OFF\", \"skip-paths\": [\"gen/**\"]}",
    ] {
        assert_eq!(load(variant), plain, "{variant:?}");
    }
}

#[test]
fn an_empty_file_gives_the_defaults() {
    for empty in ["", "\n", "\u{feff}", "# nothing yet\n", "---\n", "\u{feff}\r\n# nothing\r\n"] {
        assert_eq!(load(empty), Settings::default(), "{empty:?}");
    }
}

#[test]
fn a_non_blank_input_wins_over_the_file() {
    let file = "max-comments: 3\nfail-on-high: true\nestimated-request-token-budget: 9000\n";
    let inputs = json!({"max-comments": "7", "fail-on-high": " ", "estimated-request-token-budget": "off"});
    let settings = try_load(file, inputs).unwrap().settings;
    assert_eq!(
        (settings.max_comments, settings.fail_on_high, settings.request_budget),
        (Number(7), true, Budget(None))
    );
}

#[test]
fn a_misspelt_key_gets_a_notice_with_the_nearest_real_one() {
    let loaded = try_load("fail-on-high: true\nskip_path: [a]\n", json!({})).unwrap();
    assert_eq!(
        loaded.notices,
        [".github/plori.yml, line 2: skip_path is not a setting and was ignored. Did you mean skip-paths?"]
    );
    assert!(loaded.settings.fail_on_high);
}

#[test]
fn a_bad_value_names_file_and_line_but_not_the_value() {
    for bad in ["sk-secret", "-4", "1.5", "[1]", "99999999999"] {
        let error = try_load(&format!("# ours\n\nmax-output-tokens: {bad}\n"), json!({})).unwrap_err();
        assert_eq!(error, ".github/plori.yml, line 3: max-output-tokens must be a whole number from 1 to 1000000000.");
    }
    let error = try_load("", json!({"llm-temperature": "NaN"})).unwrap_err();
    assert_eq!(error, "Inputs: llm-temperature must be a number from 0 to 2.");
}

#[test]
fn broken_yaml_names_file_and_line() {
    for (broken, line) in [
        ("max-comments: 1\nskip-paths:\n  - *.snap\n", 3),
        ("max-comments: 1\nmax-comments: 2\n", 2),
        ("max-comments: 1\n  fail-on-high: true\n", 2),
        ("- a list\n", 1),
    ] {
        let error = try_load(broken, json!({})).unwrap_err();
        assert!(error.starts_with(&format!(".github/plori.yml, line {line}:")), "{error}");
    }
}

#[test]
fn variables_keep_their_spelling() {
    let expected = BTreeMap::from([("PYTHON".into(), "3.10".into()), ("URL".into(), "a=b,c".into())]);
    assert_eq!(load("env:\n  PYTHON: 3.10\n  URL: a=b,c\n").env, expected);
    assert_eq!(try_load("", json!({"env": "PYTHON=3.10\r\nURL=a=b,c\n"})).unwrap().settings.env, expected);
    assert!(try_load("env: {'A B': 1}", json!({})).unwrap_err().contains("line 1: env must be"));
}

#[test]
fn the_bot_policy_matches_the_author_and_a_command_overrides_it() {
    let skips = |file: &str, inputs: Value, fields: Value| {
        try_load(file, inputs).unwrap().settings.reason_to_skip(&request(fields)).is_some()
    };
    let by = |login: &str, kind: &str| json!({"author": {"login": login, "type": kind}});
    let file = "bot-review-policy: allowlist\nbot-allowlist: ['Dependabot[bot]']\n";
    assert!(!skips("", json!({}), by("renovate[bot]", "Bot")));
    assert!(!skips(file, json!({}), by("dependabot[bot]", "Bot")));
    assert!(skips(file, json!({}), by("renovate[bot]", "Bot")));
    assert!(!skips(file, json!({}), by("release-bot", "User")));
    assert!(!skips(file, json!({"bot-allowlist": "a[bot], renovate[bot]"}), by("renovate[bot]", "Bot")));
    assert!(skips(file, json!({"bot-allowlist": "a[bot], renovate[bot]"}), by("dependabot[bot]", "Bot")));
    assert!(skips(file, json!({"bot-allowlist": "[]"}), by("dependabot[bot]", "Bot")));
    assert!(!skips(
        file,
        json!({}),
        json!({"author": {"login": "renovate[bot]", "type": "Bot"}, "trigger": "comment"})
    ));

    let mistyped = "bot-review-policy: allow-list\n";
    assert!(try_load(mistyped, json!({})).unwrap().notices[0].starts_with("Warning: bot-review-policy"));
    assert!(skips(mistyped, json!({}), by("dependabot[bot]", "Bot")));
    assert!(!skips(mistyped, json!({}), by("octocat", "User")));
}

#[test]
fn drafts_labels_and_pushes_are_skipped_only_when_asked() {
    for (file, fields) in [
        ("review-drafts: false", json!({"draft": true})),
        ("skip-labels: [No Review]", json!({"labels": ["bug", "no review"]})),
        ("review-on-synchronize: false", json!({"trigger": "synchronize"})),
    ] {
        assert!(load(file).reason_to_skip(&request(fields.clone())).is_some(), "{file}");
        assert_eq!(load(file).reason_to_skip(&request(json!({"trigger": "opened"}))), None);
        assert_eq!(load("").reason_to_skip(&request(fields)), None);
    }
}

#[test]
fn skip_paths_add_to_the_built_in_rules_and_can_take_from_them() {
    let settings =
        try_load("", json!({"skip-paths": "docs/año nuevo/, *.{png,snap}\n!vendor/ours/**"})).unwrap().settings;
    let rules = SkipRules::new(&settings.skip_paths).unwrap();
    for (path, reason) in [
        ("docs/año nuevo/añadir.py", Some("skip-paths")),
        ("a/b.snap", Some("skip-paths")),
        ("web/package-lock.json", Some("lock file")),
        ("app.min.js", Some("minified")),
        ("vendor/theirs/a.go", Some("vendored")),
        ("vendor/ours/a.go", None),
        ("src/vendor.rs", None),
    ] {
        assert_eq!(rules.reason(path, false), reason, "{path}");
    }
    assert_eq!(rules.reason("api.pb.go", true), Some("generated"));
}

/// Set `UPDATE_DOCS=1` to rewrite both.
#[test]
fn the_schema_file_and_the_manual_match_the_code() {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let schema = serde_json::to_string_pretty(&settings::schema()).unwrap() + "\n";
    let header = "| Key | Default | Meaning |\n| --- | --- | --- |\n";
    let rows: String =
        REFERENCE.iter().map(|(key, default, help)| format!("| `{key}` | {default} | {help} |\n")).collect();
    let manual = std::fs::read_to_string(docs.join("settings.md")).unwrap();
    let (before, table) = manual.split_once(header).unwrap();
    let current = format!("{before}{header}{rows}\n{}", table.split_once("\n\n").unwrap().1);
    for (name, expected) in [("plori.schema.json", schema), ("settings.md", current)] {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(docs.join(name), &expected).unwrap();
        }
        assert_eq!(std::fs::read_to_string(docs.join(name)).unwrap(), expected);
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn any_file_loads_or_is_refused_with_its_name(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "env", "setup", "skip-paths", "max-comments", ": ", "\n", "  ", "- ", "[", "]", "{", "}", "&a ", "*a", "'", "\"",
            "|", "off", "1", "\t", "é", "#", "---\n", "<<", "!!", ",", "\\",
        ]), 0..20)
    ) {
        if let Err(error) = try_load(&pieces.concat(), json!({})) {
            prop_assert!(error.starts_with(".github/plori.yml, line "), "{}", error);
        }
    }
}
