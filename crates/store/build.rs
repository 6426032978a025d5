fn main() {
    println!("cargo::rerun-if-changed=../../migrations");
    println!("cargo::rerun-if-env-changed=PLORI_PREPARE_SQL");
    // Queries are checked against .sqlx, whatever DATABASE_URL the builder has. tests/prepare-sql rewrites .sqlx.
    let offline = std::env::var_os("PLORI_PREPARE_SQL").is_none();
    println!("cargo::rustc-env=SQLX_OFFLINE={offline}");
}
