use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use plori_testkit::process::{scratch, stdout_of};
use regex::Regex;

use crate::{PLORI, assert_says, in_checkout, run};

fn configure(root: &Path, domain: &str, variables: &[&str]) {
    let script = r#"configure=$1 domain=$2 root=$3; shift 3; env -i --null "$@" | "$configure" "$domain" "$root""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh"]).arg(in_checkout("deploy/vm/configure")).arg(domain).arg(root).args(variables);
    run(&mut command).expect(0, &[]);
}

#[test]
fn a_machines_settings_are_private_and_survive_a_second_run() {
    let root = scratch();
    let settings = root.path().join("etc/plori/env");
    configure(
        root.path(),
        "old.example.com",
        &["LLM_API_KEY=a\"b\\c=d", "LLM_MODEL=small", "AWS_SECRET=x", "PLORI_LISTEN=0.0.0.0:1"],
    );
    fs::write(&settings, fs::read_to_string(&settings).unwrap() + "PLORI_RUN_DAYS=7").unwrap();
    configure(root.path(), "review.example.com", &["LLM_MODEL=large"]);

    assert_eq!(fs::metadata(&settings).unwrap().mode() & 0o777, 0o600);
    let text = fs::read_to_string(&settings).unwrap();
    assert_eq!(
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>(),
        [
            "PLORI_LISTEN=127.0.0.1:8080",
            "PLORI_TRUSTED_PROXIES=127.0.0.1",
            "PLORI_DATA_DIR=/var/lib/plori",
            r#"LLM_API_KEY="a\"b\\c=d""#,
            "PLORI_RUN_DAYS=7",
            r#"LLM_MODEL="large""#,
            r#"PLORI_PUBLIC_URL="https://review.example.com""#,
        ]
    );
}

#[test]
fn caddy_and_systemd_accept_a_machines_files() {
    let root = scratch();
    let caddyfile = root.path().join("etc/caddy/Caddyfile");
    fs::create_dir_all(caddyfile.parent().unwrap()).unwrap();
    fs::write(&caddyfile, "other.example.com {\n\trespond hello\n}").unwrap();
    configure(root.path(), "review.example.com", &[]);
    configure(root.path(), "review.example.com", &[]);

    let adapted = stdout_of(Command::new("caddy").args(["adapt", "--config"]).arg(&caddyfile).env("HOME", root.path()));
    assert_says(&adapted, &["other.example.com", "review.example.com", r#""dial":"127.0.0.1:8080""#, ":443"]);

    let unit = root.path().join("etc/systemd/system/plori.service");
    fs::write(&unit, fs::read_to_string(&unit).unwrap().replace("/usr/local/bin/plori", PLORI)).unwrap();
    let verdict = run(Command::new("systemd-analyze").arg("verify").arg(unit)).expect(0, &[]);
    assert!(!verdict.text.contains("plori.service"), "{}", verdict.text);
}

#[test]
fn a_domain_is_one_host_name() {
    for args in [
        &["--domain"][..],
        &["--domain", "a.example.com { }"],
        &["--domain=https://a.example.com"],
        &["--domain", "a.example.com", "x"],
    ] {
        run(Command::new(in_checkout("deploy/up")).args(args)).expect(2, &["--domain takes one host name"]);
    }
}

#[test]
fn every_variable_in_the_deployment_files_is_in_the_manual() {
    let manual = fs::read_to_string(in_checkout("docs/operations.md")).unwrap();
    let files = ["deploy/Dockerfile", "deploy/compose.yaml", "deploy/vm/env", "deploy/helm"];
    let used = stdout_of(Command::new("grep").args(["-rh", "PLORI_"]).args(files.map(in_checkout)));
    for variable in Regex::new(r"PLORI_[A-Z_]+").unwrap().find_iter(&used) {
        assert!(manual.contains(&format!("| `{}` |", variable.as_str())), "{} is not a setting", variable.as_str());
    }
}

#[test]
fn the_chart_renders_every_part() {
    for (values, autoscalers) in [("least", 0), ("everything", 1)] {
        let mut helm = Command::new("helm");
        helm.args(["template", "plori"]).arg(in_checkout("deploy/helm/plori"));
        let rendered = stdout_of(helm.arg("--values").arg(in_checkout(&format!("tests/chart/{values}.yaml"))));
        let kinds = [
            "Deployment",
            "StatefulSet",
            "Ingress",
            "Pod",
            "NetworkPolicy",
            "PodDisruptionBudget",
            "HorizontalPodAutoscaler",
        ];
        assert_eq!(
            kinds.map(|kind| rendered.matches(&format!("\nkind: {kind}\n")).count()),
            [1, 1, 1, 1, 2, 2, autoscalers]
        );
    }
}
