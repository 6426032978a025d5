//! Downloads from the Git server.
//!
//! Git's own HTTP helper carries every request, and it alone is given the job token. We tell it exactly which objects
//! to ask for, because `git fetch` would connect and sign in anew each time, and cannot add to a shallow mirror while
//! another fetch is running. A server without protocol version 2 gets a plain `git fetch` of everything.

mod plain;
mod wire;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use plori_review::CommitId;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::git::Git;
use crate::mirror::{Extent, Mirror, ObjectId, Pack, object_id};
use crate::pool::Pool;
use crate::{Error, Limits};
use wire::Connection;

const CREDENTIAL_HELPER: &str =
    r#"!f() { test "$1" = get && printf 'username=x-access-token\npassword=%s\n' "$GITHUB_TOKEN"; }; f"#;
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

/// Where a repository is fetched from.
pub struct Remote {
    pub url: String,
    pub token: SecretString,
    pub pull_number: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Want<'a> {
    /// These commits and `depth` generations behind them, without blobs.
    Sketch {
        commits: &'a [ObjectId],
        depth: u32,
    },
    /// These commits and everything behind them, if that fits in `bytes`.
    Whole {
        commits: &'a [ObjectId],
        bytes: u64,
    },
    Blobs(&'a [ObjectId]),
}

pub(crate) struct Server {
    remote: Remote,
    limits: Limits,
    connections: Pool<Connection>,
    is_plain: AtomicBool,
    downloaded: AtomicU64,
}

impl Server {
    pub fn new(remote: Remote, limits: Limits) -> Self {
        let is_plain = AtomicBool::new(origin(&remote.url).is_none());
        Self { remote, limits, connections: Pool::default(), is_plain, downloaded: AtomicU64::new(0) }
    }

    pub fn url(&self) -> &str {
        &self.remote.url
    }

    pub async fn fetch(&self, mirror: &Mirror, want: Want<'_>) -> Result<(), Error> {
        for delay in RETRY_DELAYS {
            match self.fetch_once(mirror, want).await {
                Err(Error::Fetch(cause)) => tracing::warn!(cause, "fetching again"),
                outcome => return outcome,
            }
            tokio::time::sleep(delay).await;
        }
        self.fetch_once(mirror, want).await
    }

    /// Where the pull request's head is now.
    pub async fn pull_head(&self, mirror: &Mirror) -> Result<Option<CommitId>, Error> {
        let Some(name) = self.pull_ref() else { return Ok(None) };
        let listing = match self.connect(mirror).await? {
            Some(mut connection) => {
                let listing = connection.list_refs(&name).await?;
                self.connections.put(connection);
                listing
            }
            None => self.list_plainly(mirror, &name).await?,
        };
        let mut refs = listing.lines().filter_map(|line| line.split_once([' ', '\t']));
        Ok(refs.find(|(_, listed)| *listed == name).and_then(|(id, _)| id.parse().ok()))
    }

    fn pull_ref(&self) -> Option<String> {
        self.remote.pull_number.map(|number| format!("refs/pull/{number}/head"))
    }

    async fn fetch_once(&self, mirror: &Mirror, want: Want<'_>) -> Result<(), Error> {
        let Some(mut connection) = self.connect(mirror).await? else { return self.fetch_plainly(mirror, want).await };
        let epoch = mirror.epoch();
        connection.request_pack(&arguments(mirror, want, &connection).await?).await?;

        let scratch = mirror.scratch()?;
        let path = scratch.path().join("incoming.pack");
        let indexing = mirror.git().args(["index-pack", "--stdin", "--no-rev-index"]).arg(&path);
        let (mut indexer, mut input, mut output) = indexing.spawn()?;
        let cuts = connection.await_pack().await?;
        let mut room = if let Want::Whole { bytes, .. } = want { bytes } else { u64::MAX };
        while let Some(chunk) = connection.pack_chunk().await? {
            let length = chunk.len() as u64;
            if length > room || self.downloaded.fetch_add(length, Ordering::Relaxed) > self.limits.repository_bytes {
                return Err(self.limits.repository_too_large());
            }
            room -= length;
            if input.write_all(chunk).await.is_err() {
                return Err(indexer.failure().await);
            }
        }
        drop(input);
        self.connections.put(connection);

        let mut report = String::new();
        crate::git::in_time(async {
            output.read_to_string(&mut report).await?;
            indexer.finish(&[0]).await
        })
        .await?;
        let name = report.split_whitespace().nth(1).and_then(object_id);
        let name = name.ok_or_else(|| Error::Damaged("index-pack named no pack".into()))?;
        let tips = match want {
            Want::Sketch { commits, .. } => Some((Extent::Sketch, commits.to_vec())),
            Want::Whole { commits, .. } => Some((Extent::Whole, commits.to_vec())),
            Want::Blobs(_) => None,
        };
        mirror.install(&Pack { path, name, tips }, &cuts, epoch).await
    }

    /// None if the server only takes a plain fetch.
    async fn connect(&self, mirror: &Mirror) -> Result<Option<Connection>, Error> {
        if self.is_plain.load(Ordering::Relaxed) {
            return Ok(None);
        }
        if let Some(connection) = self.connections.take() {
            return Ok(Some(connection));
        }
        let helper = if self.remote.url.starts_with("https:") { "remote-https" } else { "remote-http" };
        let git = self.git(mirror).args([helper, "origin", &self.remote.url]);
        let connection = Connection::open(git, self.limits.stall).await?;
        self.is_plain.store(connection.is_none(), Ordering::Relaxed);
        Ok(connection)
    }

    /// Git that may reach this server. The credential helper is bound to its origin, so a redirect gets no token.
    fn git(&self, mirror: &Mirror) -> Git {
        let Some(origin) = origin(&self.remote.url) else { return mirror.git().env("GIT_ALLOW_PROTOCOL", "file") };
        let token = self.remote.token.expose_secret();
        let mut git = mirror
            .git()
            .env("GIT_ALLOW_PROTOCOL", if origin.starts_with("https:") { "https" } else { "http" })
            .env("GITHUB_TOKEN", token)
            .env("GH_TOKEN", token)
            .hiding(token)
            .config(format!("credential.{origin}.helper={CREDENTIAL_HELPER}"))
            .config("http.lowSpeedLimit=1")
            .config(format!("http.lowSpeedTime={}", self.limits.stall.as_secs().max(1)));
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        // A CA file replaces curl's bundle. Naming the system's folder too makes it an addition.
        let authorities = variable("PLORI_CA_FILE").or_else(|| variable("SSL_CERT_FILE"));
        let system =
            Some("/etc/ssl/certs").filter(|folder| authorities.is_some() && std::fs::exists(folder).is_ok_and(|is| is));
        let folder = variable("SSL_CERT_DIR").or(system.map(Into::into));
        let trust = [("GIT_SSL_CAINFO", authorities), ("GIT_SSL_CAPATH", folder)];
        for (name, value) in PROXY_VARIABLES.map(|name| (name, variable(name))).into_iter().chain(trust) {
            if let Some(value) = value {
                git = git.env(name, value);
            }
        }
        git
    }
}

/// The arguments of a `fetch` request. We claim only commits that are really on disk.
async fn arguments(mirror: &Mirror, want: Want<'_>, connection: &Connection) -> Result<Vec<String>, Error> {
    let lines = |word: &str, ids: &[ObjectId]| ids.iter().map(|id| format!("{word} {id}")).collect::<Vec<_>>();
    Ok(match want {
        Want::Blobs(blobs) => lines("want", blobs),
        Want::Whole { commits, .. } => {
            [lines("want", commits), lines("have", &mirror.present(&mirror.tips(Extent::Whole)).await?)].concat()
        }
        Want::Sketch { commits, depth } => {
            // Tips are read first: a tip's cuts are always recorded before it is.
            let haves = mirror.present(&[mirror.tips(Extent::Sketch), mirror.tips(Extent::Whole)].concat()).await?;
            let cuts = mirror.present(&Vec::from_iter(mirror.shallow())).await?;
            let mut arguments = [lines("want", commits), lines("have", &haves), lines("shallow", &cuts)].concat();
            arguments.extend(connection.offers("shallow").then(|| format!("deepen {depth}")));
            arguments.extend(connection.offers("filter").then(|| "filter blob:none".into()));
            arguments
        }
    })
}

/// `scheme://host:port` of an HTTP address.
fn origin(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    Some(&url[..url.len() - rest.len() + rest.find('/').unwrap_or(rest.len())])
}

/// Sorts what Git said about a failed transfer into causes that a retry can and cannot cure.
fn transfer_error(complaint: String, stall: Duration) -> Error {
    const REFUSALS: [&str; 6] =
        ["Authentication failed", "could not read Username", "' not found", "error: 401", "error: 403", "error: 404"];
    let complaint = complaint.replace("fatal: ", "").trim_end_matches('.').to_owned();
    if complaint.contains("Operation too slow") {
        Error::Stalled(stall.as_secs())
    } else if REFUSALS.iter().any(|refusal| complaint.contains(refusal)) {
        Error::Refused(complaint)
    } else {
        Error::Fetch(complaint)
    }
}
