use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Answers each request with its first line.
struct Server {
    address: String,
    connections: Arc<AtomicUsize>,
}

impl Server {
    fn start(ip: &str) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), connections: Arc::default() };
        let connections = server.connections.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", head.first().map_or("", String::as_str));
            }
        });
        server
    }

    fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

fn allowing(list: &str) -> Rig {
    Rig::with(SandboxConfig { egress: list.parse().unwrap(), ..Default::default() })
}

async fn online(rig: &Rig) -> Session {
    rig.sandbox.session(Spec { network: true, ..rig.spec() }).await.unwrap()
}

#[tokio::test]
async fn only_set_up_reaches_a_listed_mirror() {
    let (near, far) = (Server::start("127.0.0.1"), Server::start("127.0.0.2"));
    let rig = allowing(&format!("{}, {}", near.address, far.address));
    let (set_up, offline) = (online(&rig).await, rig.session().await);
    let ways = [
        format!("-x http://127.0.0.1:3128 http://{}/a", far.address),
        format!("-x http://127.0.0.1:3128 --proxytunnel http://{}/a", far.address),
        format!("http://{}/a", far.address),
        format!("--noproxy '*' http://{}/a", near.address),
    ];
    for way in &ways {
        assert!(run(&offline, &format!("curl -sS {way}")).await.text.contains("Failed to connect"), "{way}");
    }
    assert_eq!(near.connections() + far.connections(), 0);
    for way in &ways {
        assert_eq!(said(&set_up, &format!("curl -sS {way}")).await, "GET /a HTTP/1.1");
    }
    assert_eq!(said(&offline, "tail -n +2 /proc/net/route").await, "", "a route leads out");
    drop((set_up, offline));
    rig.finish().await;
}

#[tokio::test]
async fn set_up_reaches_nothing_that_is_not_allowed() {
    let (listed, other) = (Server::start("127.0.0.2"), Server::start("127.0.0.2"));
    for list in ["", "none", &listed.address] {
        let rig = allowing(list);
        let session = online(&rig).await;
        for way in ["", "--proxytunnel", "--noproxy '*'"] {
            let output = run(&session, &format!("curl -fsS {way} http://{}/", other.address)).await;
            assert!(!output.exit.success() && output.text.contains("curl: ("), "{output:?}");
        }
        assert_eq!(
            session.take_refusals(),
            [format!("{} is not among the hosts that set-up may reach", other.address)]
        );
        drop(session);
        rig.finish().await;
    }
    assert_eq!(other.connections(), 0);
}
