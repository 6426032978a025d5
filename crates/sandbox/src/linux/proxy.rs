//! The only way out of a sandbox: an HTTP proxy, run by the service, on the loopback of a session that is set-up.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::Host;

use super::namespaces::listen;
use super::route::{Refusal, Routes};
use crate::egress::parse_authority;

pub const PORT: u16 = 3128;
const MAX_CONNECTIONS: usize = 128;
/// Each look-up takes one of the service's blocking threads, which a slow name server could otherwise use up.
const MAX_CONNECTING: usize = 16;
const MAX_HEAD_BYTES: u64 = 32 << 10;
const MAX_REFUSALS: usize = 5;
/// Later refusals only hang up. With downloads queued, npm answers each error status by connecting again, for ever.
const MAX_EXPLAINED: usize = 50;
const PATIENCE: Duration = Duration::from_secs(30);

/// A socket inside the sandbox, and the one place that it leads to if it is not the proxy itself.
pub struct Door(std::net::TcpListener, Option<(Host, u16)>);

/// Dropping it ends every connection.
pub struct Proxy {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    routes: Arc<Routes>,
    connecting: Semaphore,
    refusals: Mutex<Refusals>,
}

#[derive(Default)]
struct Refusals {
    first: Vec<String>,
    count: usize,
}

/// Called inside the session's network. Most tools never use a proxy for `localhost`, so a mirror that is listed there
/// gets its own port.
pub fn open_doors(routes: &Routes) -> io::Result<Vec<Door>> {
    let mirrors = routes.egress.on_loopback().filter_map(|(host, port)| Some((host.clone(), port?)));
    let mut doors = vec![Door(listen(PORT)?, None)];
    doors.extend(mirrors.filter_map(|(host, port)| Some(Door(listen(port).ok()?, Some((host, port))))));
    Ok(doors)
}

impl Proxy {
    pub fn serve(routes: Arc<Routes>, doors: Vec<Door>) -> io::Result<Self> {
        let shared =
            Arc::new(Shared { routes, connecting: Semaphore::new(MAX_CONNECTING), refusals: Mutex::default() });
        let mut tasks = JoinSet::new();
        for Door(listener, target) in doors {
            tasks.spawn(shared.clone().accept(TcpListener::from_std(listener)?, target));
        }
        Ok(Self { shared, _tasks: tasks })
    }

    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut *self.shared.refusals.lock().unwrap_or_else(PoisonError::into_inner)).first
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: TcpListener, target: Option<(Host, u16)>) {
        let mut connections = JoinSet::new();
        loop {
            if connections.len() == MAX_CONNECTIONS {
                connections.join_next().await;
            }
            match listener.accept().await {
                Ok((client, _)) => drop(connections.spawn(self.clone().relay(client, target.clone()))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn relay(self: Arc<Self>, client: TcpStream, target: Option<(Host, u16)>) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        let request = match target {
            Some((host, port)) => Request { host, port, answer: "", forward: String::new() },
            None => match Request::parse(&timeout(PATIENCE, read_head(&mut client)).await??) {
                Some(request) => request,
                None => return respond(client, "400 Bad Request", "This is a proxy").await,
            },
        };
        let turn = self.connecting.acquire().await;
        let connection = timeout(PATIENCE, self.routes.connect(&request.host, request.port)).await;
        drop(turn);
        match connection.unwrap_or(Err(Refusal::Unreachable)) {
            Ok(mut server) => {
                client.write_all(request.answer.as_bytes()).await?;
                server.write_all(request.forward.as_bytes()).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
            Err(refusal) => {
                let sentence = format!("{}:{} {refusal}", request.host, request.port);
                if self.record(&sentence) > MAX_EXPLAINED {
                    return Ok(());
                }
                let forbidden = matches!(refusal, Refusal::NotListed | Refusal::NotPublic);
                respond(client, if forbidden { "403 Forbidden" } else { "502 Bad Gateway" }, &sentence).await
            }
        }
    }

    /// Gives the number of refusals so far.
    fn record(&self, sentence: &str) -> usize {
        let mut refusals = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.first.len() < MAX_REFUSALS && !refusals.first.iter().any(|known| known == sentence) {
            refusals.first.push(sentence.to_owned());
        }
        refusals.count += 1;
        refusals.count
    }
}

#[derive(Debug, PartialEq)]
struct Request {
    host: Host,
    port: u16,
    /// What the client and the server are sent before bytes are simply copied.
    answer: &'static str,
    forward: String,
}

impl Request {
    fn parse(head: &str) -> Option<Self> {
        let mut lines = head.lines();
        let [method, target, version] = lines.next()?.split(' ').collect::<Vec<_>>()[..] else { return None };
        if method == "CONNECT" {
            let (host, port) = parse_authority(target)?;
            return Some(Self { host, port: port?, answer: "HTTP/1.1 200 OK\r\n\r\n", forward: String::new() });
        }
        let target = target.strip_prefix("http://")?;
        let (authority, path) = target.split_once('/').unwrap_or((target, ""));
        let (host, port) = parse_authority(authority)?;
        let for_us = |line: &str| ["connection:", "proxy-"].iter().any(|name| line.to_lowercase().starts_with(name));
        let headers: String =
            lines.filter(|line| !line.is_empty() && !for_us(line)).flat_map(|line| [line, "\r\n"]).collect();
        // One request for each connection, since the client's next might be meant for another host.
        let forward = format!("{method} /{path} {version}\r\n{headers}Connection: close\r\n\r\n");
        Some(Self { host, port: port.unwrap_or(80), answer: "", forward })
    }
}

/// Reads up to and including the blank line that ends an HTTP head.
pub async fn read_head(stream: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut limited = stream.take(MAX_HEAD_BYTES);
    let mut head = String::new();
    while !head.ends_with("\n\r\n") && !head.ends_with("\n\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

async fn respond(mut client: BufReader<TcpStream>, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    let response = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{text}\n");
    client.write_all(response.as_bytes()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_request_is_forwarded_without_the_proxys_headers() {
        let head = "GET http://Mirror.example:81/a?b HTTP/1.1\r\nHost: m\r\nProxy-Connection: keep-alive\r\n\r\n";
        let request = Request::parse(head).unwrap();
        assert_eq!((request.host.to_string().as_str(), request.port), ("mirror.example", 81));
        assert_eq!(request.forward, "GET /a?b HTTP/1.1\r\nHost: m\r\nConnection: close\r\n\r\n");
    }

    /// A host goes into the upstream's request and into the review, so it must be nothing but a host.
    #[test]
    fn no_mutation_of_a_request_panics_or_smuggles_text_into_the_host() {
        let mut accepted = 0;
        for head in ["CONNECT a.example:443 HTTP/1.1\r\n\r\n", "GET http://[::1]:81/x HTTP/1.1\r\nHost: a\r\n\r\n"] {
            for mutated in plori_testkit::mutation::single_edits(head) {
                let Some(request) = Request::parse(&mutated) else { continue };
                let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:[]".contains(&byte);
                assert!(request.host.to_string().bytes().all(plain), "{mutated:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 100);
    }
}
