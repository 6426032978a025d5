//! Reaching the server's database, whether external or managed.

use anyhow::{Context, anyhow, ensure};
use plori_store::postgres::ManagedPostgres;
use plori_store::{Keys, PgConnectOptions, Store};
use secrecy::{ExposeSecret, SecretString};

use super::{Settings, environment};

const SHORTEST_SECRET: usize = 16;

pub enum Database {
    External(Box<PgConnectOptions>),
    Managed(ManagedPostgres),
}

/// What an operator's command needs. Keep it whole: dropping it stops a Postgres that was started for the command.
pub struct Opened {
    pub store: Store,
    pub public_url: String,
    _database: Database,
}

impl Settings {
    /// Works beside a running server, and without one.
    pub async fn open(&self) -> anyhow::Result<Opened> {
        let data_dir = self.data_dir()?;
        let database = self.database(data_dir.has_server())?;
        let store = self.connect(&database).await?;
        let recorded = data_dir.recorded_url().filter(|_| self.public_url.is_none());
        Ok(Opened { store, public_url: recorded.unwrap_or_else(|| self.public_url(self.listen)), _database: database })
    }

    /// Notices a mistyped data folder, in which a new database would be made.
    pub fn require_database(&self) -> anyhow::Result<()> {
        let data_dir = self.data_dir()?;
        ensure!(
            self.database_url.is_some() || ManagedPostgres::version_in(&data_dir.postgres())?.is_some(),
            "there is no database in {}, so check that PLORI_DATA_DIR or PLORI_DATABASE_URL is as for the server",
            data_dir.path().display()
        );
        Ok(())
    }

    /// Starts the managed Postgres, unless a server's can be used or there is an external one.
    pub fn database(&self, beside_server: bool) -> anyhow::Result<Database> {
        if let Some(url) = &self.database_url {
            // The parser's own message can quote the password.
            let options =
                url.parse().ok().filter(|_| url.starts_with("postgres://") || url.starts_with("postgresql://"));
            let expected = "PLORI_DATABASE_URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE";
            return Ok(Database::External(Box::new(options.context(expected)?)));
        }
        let data_dir = self.data_dir()?;
        data_dir.create()?;
        Ok(Database::Managed(if beside_server {
            ManagedPostgres::attach(&data_dir.postgres())?
        } else {
            ManagedPostgres::start(&data_dir.postgres(), self.postgres_bin.as_deref())?
        }))
    }

    /// Also brings the schema up to date.
    pub async fn connect(&self, database: &Database) -> anyhow::Result<Store> {
        let keys = self.keys()?;
        let (options, which) = match database {
            Database::External(options) => ((**options).clone(), "the database in PLORI_DATABASE_URL"),
            Database::Managed(postgres) => (postgres.connect_options(), "the managed Postgres"),
        };
        let store = Store::connect(options, keys).await.map_err(|error| {
            anyhow!("cannot connect to {which}: {error}. Check that it is running, and its address, user and password")
        })?;
        store.migrate().await.map_err(|error| anyhow!("cannot bring {which} up to date: {error}"))?;
        Ok(store)
    }

    pub fn keys(&self) -> anyhow::Result<Keys> {
        let secret = match environment::secret("PLORI_SECRET") {
            Some(secret) => secret,
            None => {
                ensure!(
                    self.database_url.is_none(),
                    "PLORI_SECRET is required with PLORI_DATABASE_URL, since every process must share it. Make one with \
                     `openssl rand -hex 32`"
                );
                self.data_dir()?.secret()?
            }
        };
        ensure!(
            secret.expose_secret().len() >= SHORTEST_SECRET,
            "PLORI_SECRET needs at least {SHORTEST_SECRET} characters. Make one with `openssl rand -hex 32`"
        );
        let previous = environment::secret("PLORI_SECRET_PREVIOUS").unwrap_or_default();
        let previous = previous.expose_secret().split(',').map(str::trim).filter(|secret| !secret.is_empty());
        Ok(Keys::new(&secret, &previous.map(SecretString::from).collect::<Vec<_>>()))
    }
}
