//! Finds the system's Postgres binaries.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail};

const OLDEST_MAJOR: u32 = 14;

/// One installation of Postgres.
pub struct Programs {
    bin: PathBuf,
    major: u32,
}

impl Programs {
    /// The installation of that `major` version, or else the newest. With `bin`, only that folder is considered.
    pub fn find(bin: Option<&Path>, major: Option<u32>) -> anyhow::Result<Self> {
        let folders = match bin {
            Some(bin) => vec![std::path::absolute(bin)?],
            None => usual_folders(),
        };
        let mut installed: Vec<_> = folders.into_iter().filter_map(Self::inspect).collect();
        installed.sort_by_key(|programs| std::cmp::Reverse(programs.major));
        let Some(newest) = installed.first().map(|programs| programs.major) else {
            if let Some(bin) = bin {
                bail!("PLORI_POSTGRES_BIN is {}, which holds no working `postgres` program", bin.display());
            }
            bail!(
                "Postgres is not installed. Install it (`apt-get install postgresql`), name its folder of programs in \
                 PLORI_POSTGRES_BIN, or set PLORI_DATABASE_URL to use another server"
            );
        };
        if newest < OLDEST_MAJOR {
            bail!("Postgres {newest} is too old. Install version {OLDEST_MAJOR} or later");
        }
        let wanted = major.unwrap_or(newest);
        installed.into_iter().find(|programs| programs.major == wanted).with_context(|| {
            format!(
                "the data folder holds a Postgres {wanted} database, but Postgres {newest} is installed, and one major \
                 version cannot open another's files. Nothing was changed. Install Postgres {wanted} (`apt-get install \
                 postgresql-{wanted}`) or name its programs in PLORI_POSTGRES_BIN. To move to {newest} after that, run \
                 `plori backup`, and `plori restore` with a new data folder"
            )
        })
    }

    pub fn path(&self, program: &str) -> PathBuf {
        self.bin.join(program)
    }

    fn inspect(bin: PathBuf) -> Option<Self> {
        // Prints, for example, "postgres (PostgreSQL) 15.4 (Debian 15.4-1)".
        let printed = Command::new(bin.join("postgres")).arg("--version").output().ok()?.stdout;
        let printed = String::from_utf8_lossy(&printed);
        let major = printed.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())?;
        Some(Self { bin, major })
    }
}

/// Debian and Red Hat keep each major version in a folder of its own, off the `PATH`.
fn usual_folders() -> Vec<PathBuf> {
    let versioned = [("/usr/lib/postgresql", ""), ("/usr", "pgsql-")].into_iter().flat_map(|(parent, prefix)| {
        let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
    });
    let on_path = which::which("postgres").ok().and_then(|path| Some(path.canonicalize().ok()?.parent()?.to_owned()));
    versioned.map(|entry| entry.path().join("bin")).chain(on_path).collect()
}
