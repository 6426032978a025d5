use std::fs;
use std::path::Path;
use std::process::Command;

use plori_testkit::model::ScriptedModel;
use plori_testkit::process::scratch;
use plori_testkit::repo::TestRepo;
use plori_testkit::service::Service;

use crate::{PLORI, in_checkout, run};

#[test]
fn the_install_script_gives_a_binary_that_serves_and_reviews_and_refuses_an_altered_archive() {
    let site = scratch();
    let release = site.path().join("download/v1.0.0");
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    // The fastest compression, since this is a large debug build.
    run(Command::new(in_checkout("deploy/package")).args([PLORI, &target]).arg(&release).env("GZIP", "-1"))
        .expect(0, &[]);
    let install = |folder: &Path, version: &str| {
        run(Command::new(in_checkout("deploy/install"))
            .env("PLORI_RELEASES_URL", format!("file://{}", site.path().display()))
            .env("PLORI_VERSION", version)
            .env("PLORI_INSTALL_DIR", folder))
    };

    let bin = site.path().join("bin");
    install(&bin, "1.0.0").expect(0, &[concat!("Installed plori ", env!("CARGO_PKG_VERSION"))]);
    assert_eq!(Service::builder(bin.join("plori")).start().get("/").unwrap().0, 200);
    let (repo, model) = (TestRepo::new(), ScriptedModel::clean());
    repo.write("a.txt", "one\n").commit("Start");
    repo.write("a.txt", "two\n");
    let mut review = Service::builder(bin.join("plori")).model(&model).env("XDG_CACHE_HOME", site.path()).command();
    review.args(["review", "--base", "HEAD"]).current_dir(repo.path());
    run(&mut review).expect(0, &["No actionable findings."]);

    let untouched = site.path().join("untouched");
    install(&untouched, "v9.9.9").expect(1, &["cannot download"]);
    fs::write(release.join(format!("plori-{target}.tar.gz")), "something else").unwrap();
    install(&untouched, "v1.0.0").expect(1, &["does not match"]);
    fs::write(release.join("SHA256SUMS"), "").unwrap();
    install(&untouched, "v1.0.0").expect(1, &["does not match"]);
    assert!(!untouched.exists());
}

#[test]
fn everything_that_is_released_has_one_version() {
    let version = env!("CARGO_PKG_VERSION");
    let read = |path| fs::read_to_string(in_checkout(path)).unwrap();
    assert!(read("action/package.json").contains(&format!(r#""version": "{version}""#)));
    assert!(read("deploy/helm/plori/Chart.yaml").contains(&format!("appVersion: {version}\n")));
    assert!(read("deploy/install").contains(concat!(env!("CARGO_PKG_REPOSITORY"), "/releases")));
}
