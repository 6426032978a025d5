//! `PLORI_CA_FILE` and `HTTPS_PROXY`. They are read once per process, so each request is made by a child process.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use plori_net::{Reach, client, describe};

struct HttpsServer {
    process: Child,
    address: String,
    folder: tempfile::TempDir,
}

impl HttpsServer {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let openssl = |arguments: &str| {
            let mut command = Command::new("openssl");
            command.args(arguments.split_whitespace()).current_dir(folder.path()).stderr(Stdio::null());
            command
        };
        let certificate = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=private -keyout key.pem \
                           -out ca.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        assert!(openssl(certificate).status().unwrap().success());
        let mut process = openssl("s_server -www -accept 127.0.0.1:0 -cert ca.pem -key key.pem")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
        Self { process, address, folder }
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn fetch_with(&self, variables: &[(&str, &str)]) -> String {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "--nocapture", "fetch"]).env_clear().envs(variables.iter().copied());
        String::from_utf8(child.env("URL", format!("https://{}/", self.address)).output().unwrap().stdout).unwrap()
    }
}

impl Drop for HttpsServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[tokio::test]
#[ignore = "the child process of the other tests"]
async fn fetch() {
    let url = std::env::var("URL").unwrap().parse().unwrap();
    match client(Reach::Anywhere, &url).await {
        Ok(client) => {
            println!("{:?}", client.get(url).send().await.map(|reply| reply.status()).map_err(|error| describe(&error)))
        }
        Err(error) => println!("{error}"),
    }
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let server = HttpsServer::start();
    assert!(server.fetch_with(&[]).contains("UnknownIssuer"));
    assert!(server.fetch_with(&[("PLORI_CA_FILE", &server.file("ca.pem"))]).contains("Ok(200)"));
    assert!(server.fetch_with(&[("PLORI_CA_FILE", &server.file("key.pem"))]).contains("PLORI_CA_FILE holds no PEM"));
}

#[test]
fn requests_go_through_the_proxy() {
    let server = HttpsServer::start();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_url = format!("http://{}", proxy.local_addr().unwrap());
    let (target, (asked, requests)) = (server.address.clone(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let (client, upstream) = (proxy.accept().unwrap().0, TcpStream::connect(target).unwrap());
        let head = BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        asked.send(head.collect::<Vec<_>>()).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &upstream, &mut &client));
            scope.spawn(|| std::io::copy(&mut &client, &mut &upstream));
        });
    });
    let outcome = server.fetch_with(&[("PLORI_CA_FILE", &server.file("ca.pem")), ("HTTPS_PROXY", &proxy_url)]);
    assert!(outcome.contains("Ok(200)"), "{outcome}");
    assert_eq!(requests.try_recv().unwrap()[0], format!("CONNECT {} HTTP/1.1", server.address));
}
