//! Stands between a service and a database of its own, and loses what a test tells it to.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use plori_testkit::postgres::TestDatabase;
use plori_testkit::process::scratch;
use plori_testkit::service::ServiceBuilder;
use tempfile::TempDir;

const SOCKET: &str = ".s.PGSQL.5432";
/// The first byte of the message that carries a notice.
const NOTIFICATION: u8 = b'A';

pub struct Relay {
    shared: Shared,
    folder: TempDir,
    /// For the test's own statements.
    pub database: TestDatabase,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cut: bool,
    loses_notices: bool,
    silence_after: Vec<&'static str>,
    notices: Vec<String>,
    clients: Vec<UnixStream>,
}

impl Relay {
    pub fn start() -> Self {
        let (database, folder, shared) = (TestDatabase::new(), scratch(), Shared::default());
        let socket = PathBuf::from(database.url().split_once("?host=").unwrap().1).join(SOCKET);
        let (listener, accepting) = (UnixListener::bind(folder.path().join(SOCKET)).unwrap(), shared.clone());
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(accepting.accept(client, &socket))));
        Self { shared, folder, database }
    }

    pub fn before(&self, builder: ServiceBuilder) -> ServiceBuilder {
        let (address, _) = self.database.url().split_once('?').unwrap();
        builder.env("PLORI_DATABASE_URL", format!("{address}?host={}&sslmode=disable", self.folder.path().display()))
    }

    pub fn lose_notices(&self, loses: bool) {
        self.shared.state().loses_notices = loses;
    }

    /// All that Postgres has sent, lost or not.
    pub fn notices(&self) -> Vec<String> {
        self.shared.state().notices.clone()
    }

    /// Closes every connection, and each new one until `mend`.
    pub fn cut(&self) {
        let mut state = self.shared.state();
        state.is_cut = true;
        state.clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    pub fn mend(&self) {
        self.shared.state().is_cut = false;
    }

    /// The next connection to send `text` stays open, and never hears from Postgres again.
    pub fn fall_silent_after(&self, text: &'static str) {
        self.shared.state().silence_after.push(text);
    }

    pub fn has_fallen_silent(&self) -> bool {
        self.shared.state().silence_after.is_empty()
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn accept(&self, client: UnixStream, socket: &Path) -> io::Result<()> {
        let mut state = self.state();
        if state.is_cut {
            return Ok(());
        }
        state.clients.push(client.try_clone()?);
        let ends = Arc::new((client, UnixStream::connect(socket)?, AtomicBool::new(false)));
        for carry in [Self::carry_requests, Self::carry_answers] {
            let (shared, ends) = (self.clone(), ends.clone());
            thread::spawn(move || {
                let (client, server, is_silent) = &*ends;
                _ = carry(&shared, client, server, is_silent);
                _ = server.shutdown(Shutdown::Both);
                if !is_silent.load(Ordering::SeqCst) {
                    _ = client.shutdown(Shutdown::Both);
                }
            });
        }
        Ok(())
    }

    fn carry_requests(
        &self,
        mut client: &UnixStream,
        mut server: &UnixStream,
        is_silent: &AtomicBool,
    ) -> io::Result<()> {
        let mut bytes = vec![0; 1 << 16];
        while let length @ 1.. = client.read(&mut bytes)? {
            let request = String::from_utf8_lossy(&bytes[..length]);
            if self.state().silence_after.extract_if(.., |text| request.contains(*text)).count() > 0 {
                is_silent.store(true, Ordering::SeqCst);
            }
            server.write_all(&bytes[..length])?;
        }
        Ok(())
    }

    /// Each message is a kind, a length that counts itself, and the rest.
    fn carry_answers(
        &self,
        mut client: &UnixStream,
        mut server: &UnixStream,
        is_silent: &AtomicBool,
    ) -> io::Result<()> {
        loop {
            let mut message = vec![0; 5];
            server.read_exact(&mut message)?;
            message.resize(1 + u32::from_be_bytes(message[1..].try_into().unwrap()) as usize, 0);
            server.read_exact(&mut message[5..])?;
            let mut is_lost = is_silent.load(Ordering::SeqCst);
            if message[0] == NOTIFICATION {
                let payload = message.rsplit(|byte| *byte == 0).nth(1).unwrap();
                let mut state = self.state();
                state.notices.push(String::from_utf8_lossy(payload).into_owned());
                is_lost |= state.loses_notices;
            }
            if !is_lost {
                client.write_all(&message)?;
            }
        }
    }
}
