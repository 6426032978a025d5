//! `plori backup` and `plori restore`. The database is all there is to keep: workspaces are rebuilt on demand.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, bail};
use plori_store::postgres::{ManagedPostgres, Programs};
use url::Url;

use crate::settings::{Database, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// The backup, in `pg_dump`'s custom format, or `-` for a pipe
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

pub fn backup(Args { file, settings }: &Args) -> anyhow::Result<ExitCode> {
    let data_dir = settings.data_dir()?;
    settings.require_database()?;
    let database = settings.database(data_dir.has_server())?;
    let mut dump = client("pg_dump", settings, &database)?;
    dump.arg("--format=custom");
    if file == Path::new("-") {
        finish(dump.stdout(Stdio::inherit()))?;
    } else {
        // Only a whole backup may replace an earlier one.
        let file = std::path::absolute(file)?;
        let cannot_write = || format!("cannot write {}", file.display());
        let partial = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file)).with_context(cannot_write)?;
        finish(dump.stdout(partial.reopen()?))?;
        partial.as_file().sync_all().with_context(cannot_write)?;
        partial.persist(&file).with_context(cannot_write)?;
    }
    eprintln!("Backed up the database. Keep the secret too, apart from it: {}.", secret_place(settings)?);
    Ok(ExitCode::SUCCESS)
}

pub fn restore(Args { file, settings }: &Args) -> anyhow::Result<ExitCode> {
    let source = match file == Path::new("-") {
        true => Stdio::inherit(),
        false => File::open(file).with_context(|| format!("cannot read {}", file.display()))?.into(),
    };
    let _no_server = settings.database_url.is_none().then(|| settings.data_dir()?.lock()).transpose()?;
    let database = settings.database(false)?;
    let mut restore = client("pg_restore", settings, &database)?;
    finish(restore.args(["--single-transaction", "--no-owner", "--no-privileges"]).stdin(source)).context(
        "nothing was restored. It takes a whole file from `plori backup`, and a new data folder or an empty database",
    )?;
    eprintln!(
        "Restored the database. Before serving, put back the secret that went with it: {}.",
        secret_place(settings)?
    );
    Ok(ExitCode::SUCCESS)
}

fn secret_place(settings: &Settings) -> anyhow::Result<String> {
    if settings.database_url.is_some() || std::env::var_os("PLORI_SECRET").is_some() {
        return Ok("PLORI_SECRET".into());
    }
    Ok(settings.data_dir()?.secret_path().display().to_string())
}

/// One of Postgres's client programs, pointed at the database.
fn client(program: &str, settings: &Settings, database: &Database) -> anyhow::Result<Command> {
    let mut command;
    if let Database::Managed(postgres) = database {
        let (address, folder) = postgres.client_address();
        let programs = Programs::find(settings.postgres_bin.as_deref(), ManagedPostgres::version_in(folder)?)?;
        command = Command::new(programs.path(program));
        command.env_clear().current_dir(folder).args(["--dbname", &address]);
    } else {
        command = Command::new(settings.postgres_bin.clone().unwrap_or_default().join(program));
        let mut url = Url::parse(settings.database_url.as_deref().unwrap_or_default())?;
        // Any user can read a process's arguments.
        if let Some(password) = url.password() {
            command.env("PGPASSWORD", &*percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
        let _ = url.set_password(None);
        command.args(["--dbname", url.as_str()]);
    }
    command.arg("--no-password");
    Ok(command)
}

fn finish(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().with_context(|| format!("cannot run {program}; install Postgres's client programs"))?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).lines().take(2).collect::<Vec<_>>().join(" "));
    }
    Ok(())
}
