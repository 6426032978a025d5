//! A network where every host is behind a proxy and has a certificate from a private authority.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::SIGKILL;
use plori_testkit::api::{Api, Project};
use plori_testkit::github::{GitHub, Visibility};
use plori_testkit::model::ScriptedModel;
use plori_testkit::process::{scratch, spawn_tied};
use serde_json::json;

use crate::{run, service};

/// Only the proxy knows this name. It stands for loopback, where the stand-ins speak plain HTTP.
const INSIDE: &str = "https://inside.test";

const PROXY: &str = r#"
const tlsOptions = { isServer: true, key: fs.readFileSync("host.key"), cert: fs.readFileSync("host.pem") };
const proxy = http.createServer().on("connect", (request, client) => {
  client.write("HTTP/1.1 200 OK\r\n\r\n");
  const secure = new tls.TLSSocket(client, tlsOptions);
  stream.pipeline(secure, net.connect(Number(request.url.split(":")[1]), "127.0.0.1"), secure, () => {});
});
proxy.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${proxy.address().port}`));
"#;

const CERTIFICATES: &str = "
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 \"$@\"; }
new -subj /CN=authority -keyout ca.key -out ca.pem &&
new -subj /CN=inside.test -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=DNS:inside.test -addext basicConstraints=CA:FALSE";

struct Proxy(Child);

impl Proxy {
    fn start(folder: &Path) -> (Self, String) {
        run(Command::new("sh").args(["-c", CERTIFICATES]).current_dir(folder)).expect(0, &[]);
        let mut node = Command::new("node");
        node.args(["--eval", PROXY]).current_dir(folder).stdout(Stdio::piped());
        let mut proxy = Self(spawn_tied(node, SIGKILL));
        let url = BufReader::new(proxy.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (proxy, url)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn git_and_the_model_are_reached_through_the_proxy_once_the_authority_is_trusted() {
    let (github, model, folder) = (GitHub::start(), ScriptedModel::clean(), scratch());
    let (_proxy, proxy_url) = Proxy::start(folder.path());
    let inside = |url: &str| url.replace("http://127.0.0.1", INSIDE);
    let service = service()
        .github(&github)
        .model(&model)
        .envs([("HTTPS_PROXY", &*proxy_url), ("https_proxy", &proxy_url), ("NO_PROXY", ""), ("no_proxy", "")])
        .env("PLORI_GITHUB_URL", inside(&github.url()))
        .env("LLM_BASE_URL", inside(&model.base_url()))
        .env("PLORI_CA_FILE", folder.path().join("ca.pem"))
        .start();
    run(service.command().arg("doctor").env_remove("PLORI_CA_FILE")).expect(1, &["FAIL  model", "certificate"]);
    assert_eq!(model.count(), 0);

    let project = Project::new(github.create_repository("octo/shop", Visibility::Public));
    let mut request = project.request(json!({}));
    request["github_server_url"] = inside(&github.url()).into();
    let api = Api::new(service.url());
    let ended = api.finish(&api.run(&api.access(&project.repository), &request));
    assert_eq!(ended["result"]["coverage"]["reviewed"], json!(["cart.py"]), "{ended}");
}
