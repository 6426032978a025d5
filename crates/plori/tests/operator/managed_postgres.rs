use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use nix::sys::signal::SIGKILL;
use nix::unistd::{User, geteuid};
use plori_testkit::process::{is_running, scratch, signal};
use plori_testkit::service::Service;
use plori_testkit::wait;

use crate::{PLORI, assert_says, new_key, run, service, status_with_key};

fn postmaster(data_dir: &Path) -> Option<u32> {
    fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).ok()?.lines().next()?.parse().ok()
}

#[test]
fn it_is_private_and_durable_and_stops_with_the_service() {
    let mut service = service().managed_postgres().start();
    let key = new_key(&service);
    let postgres = postmaster(service.data_dir()).unwrap();

    let settings =
        "select current_setting('fsync'), current_setting('synchronous_commit'), current_setting('listen_addresses')";
    assert_eq!(service.sql(settings), "on|on|");
    assert_ne!(fs::metadata(format!("/proc/{postgres}")).unwrap().uid(), 0);
    for (name, mode) in [("", 0o700), ("postgres", 0o700), ("secret", 0o600)] {
        assert_eq!(fs::metadata(service.data_dir().join(name)).unwrap().mode() & 0o777, mode, "{name}");
    }

    let secret = fs::read(service.data_dir().join("secret")).unwrap();
    assert!(service.stop().success());
    assert!(!is_running(postgres));

    let made_while_stopped = new_key(&service);
    assert_eq!(postmaster(service.data_dir()), None);

    service.restart();
    assert_eq!([status_with_key(&service, &key), status_with_key(&service, &made_while_stopped)], [200, 200]);
    assert_eq!(fs::read(service.data_dir().join("secret")).unwrap(), secret);
}

#[test]
fn nothing_is_lost_when_either_process_is_killed() {
    let mut service = service().managed_postgres().start();
    let key = new_key(&service);

    let first = postmaster(service.data_dir()).unwrap();
    signal(first, SIGKILL);
    let second = wait::until("a new Postgres", || postmaster(service.data_dir()).filter(|pid| *pid != first));
    wait::until("the key to work again", || (status_with_key(&service, &key) == 200).then_some(()));

    service.kill();
    wait::until("Postgres to follow the service", || (!is_running(second)).then_some(()));
    service.restart();

    // Both at once, and the id that Postgres left behind is now a living process's, as after a reboot.
    let pid_file = service.data_dir().join("postgres/data/postmaster.pid");
    let (third, left_behind) = (postmaster(service.data_dir()).unwrap(), fs::read_to_string(&pid_file).unwrap());
    signal(service.pid(), nix::sys::signal::SIGSTOP);
    signal(third, SIGKILL);
    service.kill();
    let neighbour = self::service().managed_postgres().start();
    let living = postmaster(neighbour.data_dir()).unwrap();
    fs::write(&pid_file, left_behind.replacen(&third.to_string(), &living.to_string(), 1)).unwrap();
    service.restart();
    assert_eq!(status_with_key(&service, &key), 200);
}

#[test]
fn the_data_folder_may_be_long_odd_and_below_a_closed_one() {
    let closed = scratch();
    fs::set_permissions(&closed, PermissionsExt::from_mode(0o700)).unwrap();
    let data_dir = closed.path().join("it's a \"long\", näme ".repeat(8)).join("data");
    // What a first start leaves if it is killed half way.
    fs::create_dir_all(data_dir.join("postgres/data.new/base")).unwrap();

    let service = service().managed_postgres().env("PLORI_DATA_DIR", &data_dir).start();
    assert_eq!(status_with_key(&service, &new_key(&service)), 200);
    run(service.command().arg("backup").arg(closed.path().join("backup"))).expect(0, &[]);
}

#[test]
fn an_ordinary_user_can_serve() {
    let home = scratch();
    let binary = home.path().join("plori");
    run(std::process::Command::new("cp").arg(PLORI).arg(&binary)).expect(0, &[]);
    let mut builder = Service::builder(binary).managed_postgres().env("PLORI_ALLOWED_OWNERS", "acme");
    if geteuid().is_root() {
        let user = User::from_name("nobody").unwrap().unwrap();
        nix::unistd::chown(home.path(), Some(user.uid), Some(user.gid)).unwrap();
        builder = builder.user(user.uid.as_raw(), user.gid.as_raw());
    }
    let mut service = builder.env("HOME", home.path()).env("PLORI_DATA_DIR", "").env("XDG_DATA_HOME", "").start();

    assert_eq!(status_with_key(&service, &new_key(&service)), 200);
    let postgres = postmaster(&home.path().join(".local/share/plori")).unwrap();
    assert!(service.stop().success());
    assert!(!is_running(postgres));
}

#[test]
fn a_data_folder_serves_one_server_and_one_version() {
    let mut first = service().managed_postgres().start();
    let refusal = first.replica().env("PLORI_DATA_DIR", first.data_dir()).try_start().err().unwrap();
    assert_says(&refusal, &["another server is already using", "PLORI_DATA_DIR"]);
    assert_eq!(first.get("/readyz").unwrap().0, 200);

    first.stop();
    let version_file = first.data_dir().join("postgres/data/PG_VERSION");
    let version = fs::read(&version_file).unwrap();
    fs::write(&version_file, "9\n").unwrap();
    assert_says(&first.try_restart().unwrap_err(), &["holds a Postgres 9 database", "apt-get install postgresql-9"]);

    fs::write(&version_file, version).unwrap();
    fs::write(first.data_dir().join("postgres/data/postgresql.auto.conf"), "no_such_setting = 1\n").unwrap();
    assert_says(&first.try_restart().unwrap_err(), &["Postgres in", "stopped", "contains errors"]);
}
