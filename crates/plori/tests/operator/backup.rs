use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use plori_testkit::postgres::TestDatabase;
use plori_testkit::process::scratch;

use crate::{new_key, run, service, status_with_key};

#[test]
fn a_running_servers_backup_restores_to_a_new_folder_or_an_external_database() {
    let folder = scratch();
    let file = folder.path().join("plori.dump");
    let original = service().role("api").managed_postgres().start();
    let key = new_key(&original);
    run(original.command().arg("backup").arg(&file)).expect(0, &["Keep the secret too"]);
    let made_later = new_key(&original);
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o077, 0);
    run(original.command().arg("restore").arg(&file)).expect(2, &["another server is already using"]);

    let database = TestDatabase::new();
    let managed = service().role("api").managed_postgres().env("PLORI_DATA_DIR", folder.path().join("data"));
    let external = service().role("api").env("PLORI_DATABASE_URL", database.url());
    for target in [managed, external] {
        run(target.command().args(["restore", "-"]).stdin(File::open(&file).unwrap())).expect(0, &["Restored"]);
        let restored = target.start();
        assert_eq!([status_with_key(&restored, &key), status_with_key(&restored, &made_later)], [200, 401]);
    }
}

#[test]
fn a_failed_backup_or_restore_changes_nothing() {
    let folder = scratch();
    let file = folder.path().join("plori.dump");
    let service = service().role("api").start();
    run(service.command().arg("backup").arg(&file)).expect(0, &[]);
    let whole = fs::read(&file).unwrap();

    let key = new_key(&service);
    run(service.command().arg("restore").arg(&file)).expect(2, &["nothing was restored", "already exists"]);
    assert_eq!(status_with_key(&service, &key), 200);

    let absent = service.database_url().replace("/test_", "/absent_");
    run(service.command().arg("backup").arg(&file).env("PLORI_DATABASE_URL", absent)).expect(2, &["does not exist"]);
    run(service.command().arg("backup").arg(&file).env_remove("PLORI_DATABASE_URL"))
        .expect(2, &["there is no database in"]);
    assert_eq!(fs::read(&file).unwrap(), whole);

    let empty = TestDatabase::new();
    fs::write(&file, &whole[..whole.len() - 100]).unwrap();
    run(service.command().arg("restore").arg(&file).env("PLORI_DATABASE_URL", empty.url()))
        .expect(2, &["nothing was restored"]);
    assert_eq!(empty.sql("select count(*) from pg_tables where schemaname = 'public'"), "0");
}
