use std::collections::BTreeSet;
use std::process::Command;

use plori_testkit::process::{scratch, stdout_of};
use regex::Regex;

use crate::{PLORI, assert_says, in_checkout, run, service};

#[test]
fn a_bad_value_is_refused_by_its_variables_name() {
    let data_dir = scratch();
    for (name, value, expected) in [
        ("PLORI_LISTEN", "8080", "an address and a port"),
        ("PLORI_PUBLIC_URL", "review.example.com", "starts with https://"),
        ("PLORI_PUBLIC_URL", "https://example.com/plori", "served at the root"),
        ("PLORI_GITHUB_URL", "http://github.example.com", "only on loopback"),
        ("PLORI_GITHUB_API_URL", "http://127.0.0.1.example.com", "only on loopback"),
        ("PLORI_OIDC_ISSUER", "http://issuer.example.com", "only on loopback"),
        ("PLORI_GHES_URLS", "https://a.example.com, http://b.example.com", "http://b.example.com: expected https"),
        ("PLORI_ALLOWED_OWNERS", "acme, octo/shop", "octo/shop: expected the name of a GitHub user"),
        ("PLORI_TRUSTED_OWNERS", "*", "expected the name of a GitHub user"),
        ("PLORI_ACTION_REF", "acme/plori", "OWNER/REPOSITORY@REF"),
        ("PLORI_FREE_RUNS_PER_REPO", "-1", "a whole number from 0"),
        ("PLORI_SERVICE_RUNS_PER_DAY", "99999999999", "a whole number from 0"),
        ("PLORI_ACCOUNT_RUNS_IN_FLIGHT", "0", "a whole number from 1"),
        ("PLORI_TRUSTED_PROXIES", "10.0.0.0/33", "an IP address or a range"),
        ("PLORI_SANDBOX_MOUNTS", "/usr,/no/such/folder", "/no/such/folder: expected"),
        ("PLORI_CA_FILE", "/dev/null", "no PEM certificate"),
        ("PLORI_ROLE", "both", "invalid value"),
        ("PLORI_LOG", "verbose", "expected error, warn"),
        ("PLORI_GITHUB_CLIENT_ID", "Iv1.abc", "PLORI_GITHUB_CLIENT_SECRET"),
        ("PLORI_POSTGRES_BIN", "/no/such/folder", "no working `postgres`"),
        ("PLORI_DATA_DIR", "/dev/null/data", "cannot create the data folder"),
    ] {
        let builder = service().env("PLORI_DATA_DIR", data_dir.path()).env(name, value);
        run(builder.command().arg("serve")).expect(2, &[name, expected]);
    }
}

#[test]
fn an_external_database_needs_a_secret_and_its_password_is_never_shown() {
    let nowhere = scratch();
    let url = format!("postgres://plori:hunter2@localhost/plori?host={}", nowhere.path().display());
    let builder = service().role("api").env("PLORI_DATABASE_URL", &url);
    for (builder, expected) in [
        (builder.clone().env_remove("PLORI_SECRET"), "PLORI_SECRET is required with PLORI_DATABASE_URL"),
        (builder.clone().env("PLORI_SECRET", "hunter2"), "PLORI_SECRET needs at least 16 characters"),
        (builder.clone().env("PLORI_DATABASE_URL", "mysql://plori:hunter2@/plori"), "is not of the form"),
        (builder.clone(), "cannot connect to the database in PLORI_DATABASE_URL"),
    ] {
        let refusal = run(builder.command().arg("serve")).expect(2, &[expected]);
        assert!(!refusal.text.contains("hunter2"), "{}", refusal.text);
    }
    assert!(!stdout_of(builder.command().args(["serve", "--help"])).contains("hunter2"));
}

#[test]
fn values_are_read_as_env_files_leave_them() {
    let service = service()
        .role("\"api\"\r")
        .env("PLORI_PUBLIC_URL", " 'https://Review.Example.com/' ")
        .env("PLORI_TRUSTED_OWNERS", "@Acme, octo,")
        .env("PLORI_FREE_RUNS_PER_REPO", "")
        .env("PLORI_GITHUB_CLIENT_ID", "\"\"")
        .start();
    assert_says(&service.logs(), &[r#""public_url":"https://review.example.com""#]);
}

#[test]
fn a_flag_wins_over_its_variable() {
    let builder = service().role("api").env("PLORI_DATABASE_URL", "not a url");
    run(builder.command().args(["serve", "--database-url", "postgres://"]).env("PLORI_SECRET", "short"))
        .expect(2, &["PLORI_SECRET needs"]);
}

#[test]
fn the_manual_lists_every_setting_with_its_default() {
    let help = stdout_of(Command::new(PLORI).args(["serve", "--help"]).env_clear().env("COLUMNS", "1000"));
    let flag = Regex::new(r"--([a-z-]+) <[^>]+>\s+(.*?)\s+\[env: (\w+)=?\](?:\s+\[default: (.*?)\])?").unwrap();
    let mut rows = BTreeSet::new();
    for found in flag.captures_iter(&help) {
        assert_eq!(found[3].trim_start_matches("PLORI_"), found[1].to_uppercase().replace('-', "_"));
        let default = found.get(4).map_or(" ".into(), |default| format!(" `{}` ", default.as_str()));
        rows.insert(format!("| `{}` |{default}| {} |", &found[3], &found[2]));
    }
    assert_eq!(rows.len(), help.matches("      --").count(), "a flag has no variable:\n{help}");

    let manual = std::fs::read_to_string(in_checkout("docs/operations.md")).unwrap();
    let section =
        manual.split("\n## Settings\n").nth(1).unwrap().split("\n### Variables without a flag\n").next().unwrap();
    let documented: BTreeSet<_> = section.lines().filter(|line| line.starts_with("| `")).map(String::from).collect();
    let differences: Vec<_> = rows.symmetric_difference(&documented).map(String::as_str).collect();
    assert!(
        differences.is_empty(),
        "docs/operations.md and `plori serve --help` differ in:\n{}",
        differences.join("\n")
    );
}

#[test]
fn completions_offer_the_commands_and_their_flags() {
    let complete = r#"source <("$0" completions bash); COMP_WORDS=(plori "$@"); COMP_CWORD=$#
                      _plori plori "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    let offered = |words: &[&str]| stdout_of(Command::new("bash").args(["-c", complete, PLORI]).args(words));
    assert_eq!(offered(&["doc"]), "doctor");
    assert_eq!(offered(&["init", "--sta"]), "--standalone");
}
