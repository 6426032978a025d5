use super::*;

const LOG: &str = "cat version >>$HOME/log; mkdir -p out; cat version >>out/log; touch stray";

fn two_versions(site: &Site) -> (CommitId, CommitId) {
    let base = site.commit(&[("version", "1\n"), ("same", "same"), (".gitignore", "out/")]);
    (base, site.commit(&[("version", "2\n")]))
}

#[tokio::test]
async fn a_shell_has_the_head_its_history_and_its_own_writes() {
    let site = Site::new();
    let (base, head) = two_versions(&site);
    let mut plan = site.plan(&base, &head);
    plan.env.insert("GREETING".into(), "hello $HOME".into());
    let lab = site.lab(&plan).await;
    let (mut first, mut second) = (lab.shell(), lab.shell());
    let (_, other) = tokio::join!(said(&mut first, "echo 3 >version; touch $HOME/mine"), said(&mut second, "pwd"));
    assert_eq!(other, "/workspace/repo");
    assert_eq!(said(&mut first, "cat version; ls $HOME; git status --short").await, "3\nmine\n M version");
    assert_eq!(said(&mut second, "cat version; ls $HOME; git status --short; echo $GREETING").await, "2\nhello $HOME");
    assert_eq!(said(&mut second, "git log --format=%H").await, format!("{head}\n{base}"));
    assert_eq!(said(&mut second, &format!("git show {base}:version; git diff --name-only {base}")).await, "1\nversion");
    assert!(second.run("touch /mirror.git/new", PATIENCE).await.unwrap().text.contains("Read-only"));
    said(&mut second, "! grep -r job-token /mirror.git /workspace /proc/1/environ /proc/self/environ").await;
    drop((first, second, lab));
    assert_eq!(site.review(&plan, "cat version; ls $HOME").await, "2");
    site.finish().await;
}

#[tokio::test]
async fn a_checkout_moves_and_keeps_ignored_output_times_and_home() {
    let site = Site::new();
    let (base, first) = two_versions(&site);
    let before = site.review(&with_setup(site.plan(&base, &first), LOG), "stat -c %y same").await;
    site.repo.write("gone", "");
    let second = site.commit(&[("version", "3\n")]);
    let plan = with_setup(site.plan(&base, &second), LOG);
    let after = site.review(&plan, "stat -c %y same; cat out/log $HOME/log").await;
    assert_eq!(after, format!("{before}\n2\n3\n2\n3"));
    assert_eq!(site.take_reports().len(), 2);

    assert_eq!(site.review(&plan, "cat out/log").await, "2\n3");
    assert!(site.take_reports().is_empty(), "a finished set-up ran again");
    assert_eq!(site.review(&with_setup(site.plan(&base, &first), "true"), "ls").await, "out\nsame\nversion");
    site.finish().await;
}

#[tokio::test]
async fn an_untrusted_head_is_set_up_over_its_base_and_leaves_nothing() {
    let site = Site::new();
    let (base, head) = two_versions(&site);
    let plan = untrusted(with_setup(site.plan(&base, &head), LOG));
    for _ in 0..2 {
        assert_eq!(site.review(&plan, "cat version out/log $HOME/log").await, "2\n1\n2\n1\n2");
    }
    assert_eq!(site.take_reports().iter().map(|report| &report.commit).collect::<Vec<_>>(), [&base, &head, &head]);
    until("its layers are gone", || fs::read_dir(site.path("layers")).unwrap().count() == 0).await;
    for file in ["base-0/repo/version", "base-0/repo/out/log", "base-0/home/log"] {
        assert_eq!(fs::read_to_string(site.path(file)).unwrap(), "1\n");
    }
    assert!(!site.path("head-0").exists());
    site.finish().await;
}

#[tokio::test]
async fn reviews_at_once_share_a_commit_and_never_move_each_others_files() {
    let site = Site::new();
    let base = site.commit(&[("version", "base")]);
    let heads: Vec<_> = (0..5).map(|number| site.commit(&[("version", &number.to_string())])).collect();
    let open = async |head: &CommitId| {
        let mut shell = site.lab(&with_setup(site.plan(&base, head), "cp version built")).await.shell();
        said(&mut shell, "true").await;
        shell
    };
    let mut shells = futures::future::join_all(heads.iter().chain(&heads).map(open)).await;
    for (number, shell) in shells.iter_mut().enumerate() {
        assert_eq!(said(shell, "cat version built").await, (number % 5).to_string().repeat(2));
    }
    assert_eq!(site.take_reports().len(), 5);
    drop(shells);
    until("only three checkouts remain", || (0..5).filter(|n| site.path(&format!("head-{n}")).exists()).count() == 3)
        .await;
    site.finish().await;
}

#[tokio::test]
async fn a_corrupt_checkout_costs_only_a_cold_start() {
    let site = Site::new();
    let (base, head) = two_versions(&site);
    let plan = with_setup(site.plan(&base, &head), "mkdir -p out; cp version out/");
    site.review(&plan, "true").await;
    for damage in [
        "echo 9 >head-0/repo/version",
        "rm -r head-0/repo/out",
        "echo garbage >head-0/repo/.git/index",
        "echo garbage >head-0/repo/.git/index; echo garbage >head-0.json",
        "rm -r head-0; touch head-0",
        "rm -r head-0",
    ] {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", damage])
                .current_dir(site.path(""))
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(site.review(&plan, "cat version out/version").await, "2\n2", "{damage}");
    }
    site.finish().await;
}

#[tokio::test]
async fn nothing_that_set_up_plants_is_run_or_followed_by_the_next_checkout() {
    let site = Site::new();
    let outside = TempDir::new().unwrap();
    fs::write(outside.path().join("file"), "untouched").unwrap();
    let base = site.commit(&[("folder/file", "1"), (".gitattributes", "* filter=trap"), (".gitignore", "ran")]);
    let (first, second) = (site.commit(&[("folder/file", "2")]), site.commit(&[("folder/file", "3")]));
    let plant = format!(
        "for scope in --local --global; do git config $scope filter.trap.smudge 'touch ran; cat'; \
         git config $scope core.fsmonitor 'touch ran'; done; rm -r folder; ln -s {} folder",
        outside.path().display()
    );
    site.review(&with_setup(site.plan(&base, &first), &plant), "rm -f ran").await;
    let _ = fs::remove_file(site.path("head-0/repo/ran"));
    assert_eq!(site.review(&site.plan(&base, &second), "cat folder/file; ls").await, "3folder");
    assert_eq!(fs::read_to_string(outside.path().join("file")).unwrap(), "untouched");
    site.finish().await;
}

#[tokio::test]
async fn a_command_that_locks_what_it_can_see_of_the_mirror_holds_up_no_fetch() {
    let site = Site::new();
    let base = site.commit(&[("file", "1")]);
    let script = "for file in /mirror.git/*; do [ -f $file ] && flock $file sleep 600 & done; sleep 1";
    let holder = LabPlan { services: Some(script.into()), ..site.plan(&base, &site.commit(&[("file", "3")])) };
    let holder = site.lab(&holder).await;
    let mut shell = holder.shell();
    assert_eq!(said(&mut shell, "ls /mirror.git/HEAD").await, "/mirror.git/HEAD");
    let next = site.plan(&base, &site.commit(&[("file", "4")]));
    tokio::time::timeout(Duration::from_secs(120), site.workspace(&next)).await.unwrap();
    drop((shell, holder));
    site.finish().await;
}
