//! Real toolchains, on a project in a monorepo whose pull request upgrades a dependency and so breaks its test.

use super::registry::Registry;
use super::*;

/// `VERSION` and `REGISTRY` in any of these are filled in.
struct Project<'a> {
    files: &'a [(&'a str, &'a str)],
    env: &'a [(&'a str, &'a str)],
    /// Writes the lock file, as the author would.
    lock: &'a str,
    test: &'a str,
    /// Makes the test pass on the head.
    fix: (&'a str, &'a str),
    trusted: bool,
}

/// Runs `script` outside the sandbox, in a folder of the repository, with caches of its own.
fn as_author(site: &Site, folder: &str, script: &str, env: impl IntoIterator<Item = (String, String)>) {
    let home = TempDir::new().unwrap();
    let caches = ["CARGO_HOME", "GOPATH", "GOCACHE", "npm_config_cache", "UV_CACHE_DIR"];
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script]).current_dir(site.repo.path().join(folder)).envs(env);
    let output = command.envs(caches.map(|name| (name, home.path().join(name)))).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    plori_sandbox::remove_tree(home.path()).unwrap();
}

async fn proves_the_upgrade_breaks(project: Project<'_>) {
    let registry = Registry::with_packages();
    let site = Site::allowing(&registry.host());
    let env = project.env.iter().map(|(name, value)| (name.to_string(), value.replace("REGISTRY", &registry.url())));
    // Set-up would fail if it touched this project, which the pull request does not.
    site.repo.write("other/package-lock.json", "broken");
    let [base, head] = ["1.0.0", "1.1.0"].map(|version| {
        for (path, content) in project.files {
            site.repo
                .write(format!("app/{path}"), content.replace("VERSION", version).replace("REGISTRY", &registry.url()));
        }
        as_author(&site, "app", project.lock, env.clone());
        site.commit(&[])
    });

    let lab = site.lab(&LabPlan { env: env.collect(), head_trusted: project.trusted, ..site.plan(&base, &head) }).await;
    let test = format!("cd app && {}", project.test);
    let (before, after) = tokio::join!(tried(&lab, &base, &[], &test), tried(&lab, &head, &[], &test));
    let reports = site.take_reports();
    assert!(reports.len() == 2 && reports.iter().all(|report| report.problem.is_none()), "{reports:#?}");
    text(before);
    let after = after.unwrap();
    assert!(matches!(after.exit, Exit::Code(1 | 101)) && after.text.contains("got 11"), "{after:?}");
    text(tried(&lab, &head, &[(&format!("app/{}", project.fix.0), project.fix.1)], &test).await);
    drop(lab);
    site.finish().await;
}

#[tokio::test]
async fn cargo() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ndep = '=VERSION'";
    let mirror = "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\nregistry = 'sparse+REGISTRY/cargo/'";
    proves_the_upgrade_breaks(Project {
        files: &[
            ("Cargo.toml", manifest),
            (".cargo/config.toml", mirror),
            ("rust-toolchain", "1.70.0"),
            ("src/lib.rs", "pub const V: u32 = dep::VALUE - 0;"),
            ("tests/it.rs", "#[test] fn it() { assert!(app::V == 10, \"got {}\", app::V) }"),
        ],
        // The pinned toolchain is not to be had, so the default one stands in.
        env: &[("RUSTUP_DIST_SERVER", "REGISTRY")],
        lock: "cargo generate-lockfile",
        test: "cargo test --test it",
        fix: ("src/lib.rs", "pub const V: u32 = dep::VALUE - 1;"),
        trusted: true,
    })
    .await;
}

#[tokio::test]
async fn go() {
    let test = "package app\nimport \"testing\"\nfunc TestIt(t *testing.T) { if V != 10 { t.Fatal(\"got\", V) } }";
    proves_the_upgrade_breaks(Project {
        files: &[
            ("go.mod", "module app\ngo 1.21\nrequire dep.test/dep vVERSION"),
            ("app.go", "package app\nimport \"dep.test/dep\"\nconst V = dep.VALUE - 0"),
            ("app_test.go", test),
        ],
        // Most of the time goes on compiling the standard library, which these flags cut short.
        env: &[("GOPROXY", "REGISTRY/go"), ("GOSUMDB", "off"), ("GOFLAGS", "-gcflags=all=-N -vet=off")],
        lock: "go mod tidy",
        test: "go test -run TestIt",
        fix: ("app.go", "package app\nimport \"dep.test/dep\"\nconst V = dep.VALUE - 1"),
        trusted: false,
    })
    .await;
}

#[tokio::test]
async fn npm() {
    proves_the_upgrade_breaks(Project {
        files: &[
            ("package.json", r#"{"scripts": {"test": "node test.js"}, "dependencies": {"dep": "VERSION"}}"#),
            ("app.js", "exports.V = require('dep').VALUE - 0"),
            ("test.js", "const {V} = require('./app'); if (V != 10) throw Error(`got ${V}`)"),
        ],
        env: &[("npm_config_registry", "REGISTRY/npm")],
        lock: "npm install --package-lock-only --no-audit --no-update-notifier",
        test: "npm test",
        fix: ("app.js", "exports.V = require('dep').VALUE - 1"),
        trusted: false,
    })
    .await;
}

fn python<'a>(files: &'a [(&'a str, &'a str)], lock: &'a str, test: &'a str) -> Project<'a> {
    let env = &[("PIP_INDEX_URL", "REGISTRY/python"), ("UV_DEFAULT_INDEX", "REGISTRY/python")];
    Project { files, env, lock, test, fix: ("app.py", "import dep; V = dep.VALUE - 1"), trusted: false }
}

const PYPROJECT: &str =
    "[project]\nname = 'app'\nversion = '0'\nrequires-python = '>=3.8'\ndependencies = ['dep==VERSION']";
const APP: (&str, &str) = ("app.py", "import dep; V = dep.VALUE - 0");
const CHECK: (&str, &str) = ("check.py", "import app; assert app.V == 10, f'got {app.V}'");

#[tokio::test]
async fn pip() {
    proves_the_upgrade_breaks(python(&[("requirements.txt", "dep==VERSION"), APP, CHECK], "true", "python check.py"))
        .await;
}

#[tokio::test]
async fn uv() {
    proves_the_upgrade_breaks(python(
        &[("pyproject.toml", PYPROJECT), APP, CHECK],
        "uv lock",
        "uv run python check.py",
    ))
    .await;
}

#[tokio::test]
async fn each_of_several_python_projects_gets_its_own_packages() {
    let registry = Registry::with_packages();
    let site = Site::allowing(&registry.host());
    let index = ("UV_DEFAULT_INDEX".to_owned(), format!("{}/python", registry.url()));
    let base = site.commit(&[]);
    for (name, version) in [("old", "1.0.0"), ("new", "1.1.0")] {
        site.repo.write(format!("{name}/pyproject.toml"), PYPROJECT.replace("VERSION", version));
        as_author(&site, name, "uv lock", [index.clone()]);
    }
    let plan = LabPlan { env: [index].into(), ..site.plan(&base, &site.commit(&[])) };
    let values =
        "for name in old new; do (cd $name; python -c 'import dep; print(dep.VALUE)'); done; python3 -c 'print(0)'";
    assert_eq!(site.review(&plan, values).await, "10\n11\n0");
    site.finish().await;
}

#[tokio::test]
async fn python_tests_get_their_dependency_group() {
    let registry = Registry::with_packages();
    let site = Site::allowing(&registry.host());
    let env = ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].map(|name| (name.to_owned(), format!("{}/python", registry.url())));
    let groups = "[dependency-groups]\ntest = [{include-group = 'Shared_Tools'}]\nshared-tools = ['dep==1.0.0']\n";
    let base = site.commit(&[]);
    site.repo.write("pip/pyproject.toml", format!("{groups}dev = ['absent']"));
    site.repo.write("uv/pyproject.toml", groups.to_owned() + &PYPROJECT.replace("'dep==VERSION'", ""));
    as_author(&site, "uv", "uv lock", env.clone());
    let plan = LabPlan { env: env.into(), ..site.plan(&base, &site.commit(&[])) };
    let values = "for name in pip uv; do (cd $name; python -c 'import dep; print(dep.VALUE)'); done";
    assert_eq!(text(tried(&site.lab(&plan).await, &plan.head, &[], values).await), "10\n10");
    site.finish().await;
}

#[tokio::test]
async fn go_set_up_needs_the_proxy_only_if_go_will_ignore_the_vendor_folder() {
    let registry = Registry::with_packages();
    for (version, flags, hosts, works) in [
        ("1.13", "", &*registry.host(), true),
        ("1.13", "", "none", false),
        ("1.13", "-mod=vendor", "none", true),
        ("1.14", "", "none", true),
    ] {
        let site = Site::allowing(hosts);
        let env = |flags: &str| {
            [("GOPROXY", format!("{}/go", registry.url())), ("GOSUMDB", "off".into()), ("GOFLAGS", flags.into())]
                .map(|(name, value)| (name.to_owned(), value))
        };
        let base = site.commit(&[]);
        site.repo.write("go.mod", format!("module app\ngo {version}\nrequire dep.test/dep v1.0.0"));
        site.repo.write("app.go", "package app\nimport \"dep.test/dep\"\nconst V = dep.VALUE");
        as_author(&site, "", "go mod tidy && go mod vendor", env(""));
        let plan = LabPlan { env: env(flags).into(), ..site.plan(&base, &site.commit(&[])) };
        let built = tried(&site.lab(&plan).await, &plan.head, &[], "go build").await;
        match works {
            true => drop(text(built)),
            false => assert!(matches!(built, Err(LabError::SetupFailed(_))), "{built:?}"),
        }
        site.finish().await;
    }
}

#[tokio::test]
async fn uv_compiles_a_project_again_when_only_its_native_code_changes() {
    let backend = r#"
import os, shutil, zipfile
def build_editable(folder, *_, **__):
    shutil.copy("native.c", "native.so")
    with zipfile.ZipFile(os.path.join(folder, "app-0-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("app-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: app\nVersion: 0\n")
        wheel.writestr("app-0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("app-0.dist-info/RECORD", "")
    return "app-0-py3-none-any.whl"
"#;
    let project = "[project]\nname = 'app'\nversion = '0'\nrequires-python = '>=3.8'\n\
                   [build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    let site = Site::new();
    site.repo.write("pyproject.toml", project).write("backend.py", backend).write(".gitignore", "*.so");
    as_author(&site, "", "uv lock --offline", []);
    let (base, head) = (site.commit(&[("native.c", "old")]), site.commit(&[("native.c", "new")]));
    let plan = LabPlan { env: [("UV_OFFLINE".into(), "1".into())].into(), ..untrusted(site.plan(&base, &head)) };
    assert_eq!(site.review(&plan, "cat native.so").await, "new");
    site.finish().await;
}
