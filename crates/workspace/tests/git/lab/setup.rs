use super::registry::Registry;
use super::*;

fn one_change(site: &Site) -> LabPlan {
    let base = site.commit(&[("file", "1")]);
    site.plan(&base, &site.commit(&[("file", "2")]))
}

#[tokio::test]
async fn a_failure_names_its_cause_rules_out_proofs_and_is_tried_again() {
    let registry = Registry::start();
    let site = Site::new();
    let plan = one_change(&site);
    let refused = format!("exited with 22: 127.0.0.2:{} is not among the hosts that set-up may reach.", registry.port);
    for (setup, cause) in [
        (
            "echo starting; echo 'error: no such version' >&2; echo bye; exit 3",
            "exited with 3: error: no such version.",
        ),
        ("zig build", "needs a program that is not installed: /bin/sh: 1: zig: not found."),
        (&format!("curl -fsS http://127.0.0.2:{}/", registry.port), &refused),
    ] {
        let expected = format!("Set-up of {} (the `setup` setting) {cause}", plan.head.short());
        let lab = site.lab(&with_setup(plan.clone(), setup)).await;
        assert_eq!(said(&mut lab.shell(), "cat file").await, "2");
        assert!(
            matches!(tried(&lab, &plan.head, &[], "true").await, Err(LabError::SetupFailed(text)) if text == expected)
        );
        let [report] = &site.take_reports()[..] else { panic!("not one report") };
        assert_eq!((report.command.as_str(), report.problem.as_ref()), (setup, Some(&expected)));
    }
    site.finish().await;
}

#[tokio::test]
async fn npm_gives_up_on_a_registry_that_it_may_not_reach() {
    let registry = Registry::start();
    let limits = plori_sandbox::Limits { setup_time: PATIENCE / 3, ..Default::default() };
    let site = Site::with(SandboxConfig { limits, egress: "none".parse().unwrap(), ..Default::default() });
    let host = format!("127.0.0.2:{}", registry.port);
    // More than npm downloads at once.
    let each = |entry: &dyn Fn(u32) -> String| (0..60).map(entry).collect::<Vec<_>>().join(",");
    let manifest = format!(r#"{{"dependencies": {{{}}}}}"#, each(&|n| format!(r#""p{n}": "1.0.0""#)));
    let packages =
        each(&|n| format!(r#""node_modules/p{n}": {{"version": "1.0.0", "resolved": "https://{host}/{n}.tgz"}}"#));
    let lock = format!(r#"{{"lockfileVersion": 3, "packages": {{"": {manifest}, {packages}}}}}"#);
    let base = site.commit(&[]);
    let plan = site.plan(&base, &site.commit(&[("package.json", &manifest), ("package-lock.json", &lock)]));
    let plan = LabPlan { env: [("npm_config_fetch_retries".into(), "0".into())].into(), ..plan };
    let problem = tried(&site.lab(&plan).await, &plan.head, &[], "true").await.unwrap_err().to_string();
    assert!(problem.contains(&format!("exited with 1: {host} is not among")), "{problem}");
    site.finish().await;
}

#[tokio::test]
async fn a_step_is_not_blamed_on_what_an_earlier_one_was_refused() {
    let registry = Registry::start();
    let site = Site::new();
    let base = site.commit(&[]);
    fs::create_dir(site.repo.path().join("library")).unwrap();
    site.repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{base},library")]);
    let modules = format!("[submodule \"library\"]\npath = library\nurl = http://127.0.0.2:{}/a\n", registry.port);
    let plan = with_setup(site.plan(&base, &site.commit(&[(".gitmodules", &modules)])), "echo 'error: mine'; false");
    let problem = tried(&site.lab(&plan).await, &plan.head, &[], "true").await.unwrap_err().to_string();
    assert!(site.take_reports()[0].problem.as_ref().unwrap().contains("is not among the hosts"));
    assert!(problem.ends_with("exited with 1: error: mine."), "{problem}");
    site.finish().await;
}

#[tokio::test]
async fn a_checkout_on_which_set_up_keeps_failing_starts_from_nothing() {
    let site = Site::new();
    let plan = with_setup(one_change(&site), "printf x >>$HOME/attempts; false");
    for expected in ["x", "xx", "x"] {
        assert_eq!(site.review(&plan, "cat $HOME/attempts").await, expected);
    }
    site.finish().await;
}

#[tokio::test]
async fn set_up_has_a_time_limit() {
    let limits = plori_sandbox::Limits { setup_time: Duration::from_millis(200), ..Default::default() };
    let site = Site::with(SandboxConfig { limits, egress: "none".parse().unwrap(), ..Default::default() });
    let plan = with_setup(one_change(&site), "sleep 600");
    let outcome = tried(&site.lab(&plan).await, &plan.head, &[], "true").await;
    assert!(matches!(outcome, Err(LabError::SetupFailed(text)) if text.contains("timed out")));
    site.finish().await;
}

#[tokio::test]
async fn only_set_up_has_the_network() {
    let registry = Registry::start();
    registry.publish("file", "downloaded");
    let site = Site::allowing(&registry.host());
    let fetch = format!("curl -fsS {}/file", registry.url());
    let plan = with_setup(one_change(&site), &format!("{fetch} >$HOME/file"));
    for plan in [plan.clone(), untrusted(plan)] {
        let lab = site.lab(&plan).await;
        let command = format!("cat $HOME/file; ! {fetch} 2>/dev/null");
        assert_eq!(said(&mut lab.shell(), &command).await, "downloaded");
        assert_eq!(text(tried(&lab, &plan.head, &[], &command).await), "downloaded");
    }
    site.finish().await;
}

/// Its set-up begins unasked, and then waits until the registry has a file named `go`.
async fn waiting_lab(site: &Site, registry: &Registry) -> (LabPlan, Lab) {
    let setup =
        format!("printf x >>$HOME/begun; until curl -fs {}/go; do sleep 0.05; done; touch $HOME/ended", registry.url());
    let plan = with_setup(one_change(site), &setup);
    let lab = site.lab(&plan).await;
    until("set-up has begun", || fs::read(site.path("head-0/home/begun")).is_ok_and(|marks| marks == b"x")).await;
    (plan, lab)
}

#[tokio::test]
async fn set_up_outlives_a_finished_review_and_warms_the_next() {
    let registry = Registry::start();
    let site = Site::allowing(&registry.host());
    let (plan, lab) = waiting_lab(&site, &registry).await;
    lab.finish();
    drop(lab);
    assert_eq!(Arc::strong_count(&site.reports), 1, "the review's callback is still held");
    registry.publish("go", "");
    assert_eq!(site.review(&plan, "cat $HOME/begun $HOME/ended").await, "x");
    site.finish().await;
}

#[tokio::test]
async fn set_up_dies_with_a_cancelled_review_and_does_not_count_as_done() {
    let registry = Registry::start();
    let site = Site::allowing(&registry.host());
    let (plan, lab) = waiting_lab(&site, &registry).await;
    drop(lab);
    site.idle().await;
    registry.publish("go", "");
    assert_eq!(site.review(&plan, "cat $HOME/begun $HOME/ended").await, "xx");
    site.finish().await;
}

#[tokio::test]
async fn deleting_a_disk_stops_the_set_up_that_outlived_its_review() {
    let registry = Registry::start();
    let site = Site::allowing(&registry.host());
    waiting_lab(&site, &registry).await.1.finish();
    let deadline = Instant::now() + PATIENCE;
    while !site.disks.remove("disk").await.unwrap() {
        assert!(Instant::now() < deadline);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(!site.path("").exists());
    site.finish().await;
}

#[tokio::test]
async fn fetches_public_submodules_and_does_without_the_others() {
    let github = plori_testkit::github::GitHub::start();
    let site = Site::allowing(github.url().trim_start_matches("http://"));
    let library = TestRepo::new();
    let commit = library.write("code", "from the library").commit("library");
    let mut modules = String::new();
    site.commit(&[("file", "1")]);
    use plori_testkit::github::Visibility::{Private, Public};
    for (name, visibility) in [("private", Private), ("public", Public)] {
        let remote = github.create_repository(&format!("octo/{name}"), visibility);
        remote.push(library.path(), &commit, "main");
        modules += &format!("[submodule \"{name}\"]\npath = {name}\nurl = {}\n", remote.clone_url());
        fs::create_dir(site.repo.path().join(name)).unwrap();
        site.repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{name}")]);
    }
    let base = site.commit(&[(".gitmodules", &modules)]);
    for content in ["2", "3"] {
        let plan = site.plan(&base, &site.commit(&[("file", content)]));
        let found = text(tried(&site.lab(&plan).await, &plan.head, &[], "ls private; cat public/code").await);
        assert_eq!(found, "from the library");
        assert!(site.take_reports()[0].problem.as_ref().unwrap().contains("(submodules)"));
        site.idle().await;
    }
    site.finish().await;
}
