use super::*;

#[tokio::test]
async fn each_trial_has_a_clean_layer_and_only_its_own_commits_build() {
    let site = Site::new();
    let base = site.commit(&[("name", "base"), (".gitignore", "built-*")]);
    let head = site.commit(&[("name", "head")]);
    let lab = site.lab(&with_setup(site.plan(&base, &head), "touch built-$(cat name)")).await;
    let mut shell = lab.shell();
    said(&mut shell, "echo edited >name; touch built-by-the-model /tmp/mark").await;
    let look = "cat name; echo '' built-*; test ! -e /tmp/mark && touch built-by-a-trial /tmp/mark";
    for _ in 0..2 {
        let (before, after) = tokio::join!(tried(&lab, &base, &[], look), tried(&lab, &head, &[], look));
        assert_eq!([text(before), text(after)], ["base built-base", "head built-head"]);
    }
    drop((lab, shell));
    site.finish().await;
}

/// Each version of a source has the same size, and is written as soon after the last build as the lab allows.
#[tokio::test]
async fn stale_build_output_never_answers_for_a_source() {
    let site = Site::new();
    let ignored = (".gitignore", "__pycache__\nmade");
    let base = site.commit(&[("a.py", "v = 1"), ("Makefile", "made: a.py\n\t@cp a.py made"), ignored]);
    let heads = ["v = 2", "v = 3"].map(|source| site.commit(&[("a.py", source)]));
    let run = "make -s; /usr/bin/python3 -c 'import a; print(a.v)'; cat made";
    let plan = |head| with_setup(site.plan(&base, head), run);
    for (plan, value) in [(plan(&heads[0]), 2), (plan(&heads[1]), 3), (untrusted(plan(&heads[0])), 2)] {
        let lab = site.lab(&plan).await;
        assert_eq!(text(tried(&lab, &plan.head, &[("a.py", "v = 9")], run).await), "9\nv = 9");
        assert_eq!(text(tried(&lab, &plan.head, &[], run).await), format!("{value}\nv = {value}"));
        drop(lab);
        site.idle().await;
    }
    site.finish().await;
}

#[tokio::test]
async fn files_are_written_as_given_and_never_outside() {
    let site = Site::new();
    let outside = TempDir::new().unwrap();
    fs::write(outside.path().join("file"), "untouched").unwrap();
    let base = site.commit(&[("run.sh", "exit 1")]);
    site.repo.executable("run.sh").symlink("folder", outside.path()).symlink("link", outside.path().join("file"));
    let head = site.commit(&[]);
    let lab = site.lab(&with_setup(site.plan(&base, &head), "test ! -e new")).await;

    let odd = "new/año nuevo/-$(a) 'b'\\c ";
    let files = [("run.sh", "#!/bin/sh\nfind new -type f -print -exec cat {} +"), (odd, "a\r\nb")];
    assert_eq!(text(tried(&lab, &head, &files, "./run.sh").await), format!("{odd}\na\r\nb"));

    let absolute = outside.path().join("file").display().to_string();
    for path in
        ["link", "folder/file", "folder/new", "../x", "a/../../x", &absolute, ".git/config", "a\nb", "", "run.sh/x"]
    {
        let outcome = tried(&lab, &head, &[(path, "overwritten")], "true").await;
        assert!(matches!(outcome, Err(LabError::BadPath(_))), "{path}: {outcome:?}");
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(outside.path().join("file")).unwrap(), "untouched");
    drop(lab);
    site.finish().await;
}

#[tokio::test]
async fn services_give_each_shell_and_trial_a_postgres_of_its_own() {
    let site = Site::new();
    let base = site.commit(&[("schema.sql", "")]);
    let head = site.commit(&[("schema.sql", "create table item (id int)")]);
    let services =
        "initdb -A trust $PLORI_SCRATCH/db >/dev/null && pg_ctl -D $PLORI_SCRATCH/db -w start && psql -f schema.sql";
    let mut plan = LabPlan { services: Some(services.into()), ..site.plan(&base, &head) };
    plan.env.insert("PGDATABASE".into(), "postgres".into());
    let lab = site.lab(&plan).await;
    let mut shell = lab.shell();
    said(&mut shell, "psql -c 'insert into item values (1)'").await;
    let count = "psql -h localhost -Atc 'select count(*) from item'";
    assert_eq!(said(&mut shell, count).await, "1");
    assert_eq!(text(tried(&lab, &head, &[], count).await), "0");
    drop((lab, shell));
    site.finish().await;
}

#[tokio::test]
async fn failed_services_rule_out_a_trial_but_not_a_command() {
    let site = Site::new();
    let head = site.commit(&[("file", "here")]);
    let lab = site.lab(&LabPlan { services: Some("echo no database; exit 2".into()), ..site.plan(&head, &head) }).await;
    let expected = "The `services` command exited with 2: no database.";
    assert!(matches!(tried(&lab, &head, &[], "true").await, Err(LabError::ServicesFailed(text)) if text == expected));
    assert_eq!(said(&mut lab.shell(), "cat file").await, "here");
    assert_eq!(site.take_reports()[1].problem.as_deref(), Some(expected));
    drop(lab);
    site.finish().await;
}
