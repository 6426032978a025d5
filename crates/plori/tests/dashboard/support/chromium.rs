//! A real browser, driven through tests/browser/driver.js. A script error or a breach of the content security policy
//! fails the next step.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Chromium {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl Chromium {
    pub fn start() -> Self {
        let mut driver = Command::new("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser/driver.js"))
            .arg(which::which("chromium").expect("tests/run installs Chromium"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tests/run installs Node");
        Self { answers: BufReader::new(driver.stdout.take().unwrap()), driver }
    }

    #[track_caller]
    pub fn act(&mut self, action: Value) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{action}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).expect("the driver runs after `npm ci` in tests/browser");
        assert!(answer["error"].is_null(), "{action} failed: {}", answer["error"].as_str().unwrap());
        answer["value"].take()
    }

    #[track_caller]
    fn then(&mut self, action: Value) -> &mut Self {
        self.act(action);
        self
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) -> &mut Self {
        self.then(json!(["open", url]))
    }

    /// A button or link, by its accessible name.
    #[track_caller]
    pub fn click(&mut self, name: &str) -> &mut Self {
        self.then(json!(["click", name]))
    }

    #[track_caller]
    pub fn unfold(&mut self, summary: &str) -> &mut Self {
        self.then(json!(["unfold", summary]))
    }

    #[track_caller]
    pub fn fill(&mut self, label: &str, text: &str) -> &mut Self {
        self.then(json!(["fill", label, text]))
    }

    #[track_caller]
    pub fn press(&mut self, key: &str) -> &mut Self {
        self.then(json!(["press", key]))
    }

    /// Waits until the text is visible.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.then(json!(["see", text]))
    }

    #[track_caller]
    pub fn look(&mut self, colours: &str, width: u32, height: u32) -> &mut Self {
        self.then(json!(["look", colours, width, height]))
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.act(json!(["text", selector])).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.act(json!(["evaluate", expression]))
    }
}

impl Drop for Chromium {
    /// The driver closes the browser when its input ends, which `wait` sees to.
    fn drop(&mut self) {
        let _ = self.driver.wait();
    }
}
