use std::net::TcpListener;

use plori_testkit::process::scratch;
use plori_testkit::wait;

use crate::{assert_says, new_key, service, status_with_key};

#[test]
fn a_fresh_server_says_what_it_lacks_in_json_lines() {
    let mut service = service().env_remove("PLORI_ALLOWED_OWNERS").start();
    assert!(service.stop().success());

    let logs = service.logs();
    assert_says(
        &logs,
        &["export LLM_BASE_URL=http://127.0.0.1:11434/v1", "LLM_MODEL=openrouter/free", "PLORI_TRUSTED_OWNERS"],
    );
    for line in logs.lines() {
        let entry: serde_json::Value = serde_json::from_str(line).expect(line);
        assert!(entry["timestamp"].is_string() && entry["level"].is_string(), "{line}");
    }
}

#[test]
fn each_role_does_only_its_part() {
    let api = service().role("api").start();
    let worker = api.replica().role("worker").start();
    let key = new_key(&api);

    assert_eq!([status_with_key(&api, &key), status_with_key(&worker, &key)], [200, 404]);
    assert_eq!([api.data_dir().exists(), worker.data_dir().exists()], [false, true]);
}

#[test]
fn it_is_not_ready_until_the_sandbox_works() {
    let path = scratch();
    let link =
        |program: &str| std::os::unix::fs::symlink(which::which(program).unwrap(), path.path().join(program)).unwrap();
    link("git");
    crate::write_program(
        &path.path().join("bwrap"),
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    let service = service().env("PATH", path.path()).even_if_unready().start();

    let (status, body) = service.get("/readyz").unwrap();
    assert_eq!((status, service.get("/healthz").unwrap().0), (503, 200));
    assert_says(&body, &["sandbox", "plori doctor"]);
    assert_says(&service.logs(), &["No permissions to create new namespace"]);

    std::fs::remove_file(path.path().join("bwrap")).unwrap();
    link("bwrap");
    wait::until("the service to notice", || (service.get("/readyz")?.0 == 200).then_some(()));
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let refusal = service().env("PLORI_LISTEN", &address).try_start().err().unwrap();
    assert_says(&refusal, &[&address, "PLORI_LISTEN", "in use"]);
}

#[test]
fn anyone_is_not_served_without_cgroup_limits() {
    // A mount namespace of the service's own, in which the system has no cgroups.
    let folder = scratch();
    let launcher = folder.path().join("plori");
    let (enter, leave) = match nix::unistd::geteuid().is_root() {
        true => ("", ""),
        false => ("--map-current-user --keep-caps", "setpriv --ambient-caps=-all"),
    };
    let hide = format!(r#"mount -t tmpfs -o ro none /sys/fs/cgroup && exec {leave} "$0" "$@""#);
    crate::write_program(&launcher, &format!(r#"exec unshare {enter} --mount sh -c '{hide}' '{}' "$@""#, crate::PLORI));
    let builder = plori_testkit::service::Service::builder(launcher);

    assert_says(
        &builder.clone().try_start().err().unwrap(),
        &["PLORI_ALLOWED_OWNERS=* is refused without cgroup limits"],
    );
    assert_says(&builder.env("PLORI_ALLOWED_OWNERS", "acme").start().logs(), &["cgroup"]);
}
