//! A package registry on loopback. Each language's is only a folder of files.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::*;

pub struct Registry {
    pub port: u16,
    folder: TempDir,
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self { port: listener.local_addr().unwrap().port(), folder: TempDir::new().unwrap() };
        let folder = registry.folder.path().to_owned();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
                let (name, kind) =
                    if path.ends_with('/') { ("index.html", "text/html") } else { ("", "application/octet-stream") };
                let body = fs::read(format!("{}{path}{name}", folder.display()));
                let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        registry
    }

    /// Serves versions 1.0.0 and 1.1.0 of a package `dep` in each language, whose `VALUE` is 10 and 11.
    pub fn with_packages() -> Self {
        let registry = Self::start();
        let mut publish = std::process::Command::new("python3");
        assert!(
            publish
                .args(["-c", include_str!("packages.py"), &registry.url()])
                .current_dir(&registry.folder)
                .status()
                .unwrap()
                .success()
        );
        registry
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.host())
    }

    pub fn publish(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }
}
