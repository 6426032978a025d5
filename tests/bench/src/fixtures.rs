//! The repositories and changes that are reviewed.

use std::ops::Range;
use std::path::Path;

use plori_testkit::github::{Pull, Repository};
use plori_testkit::model::ModelReply;
use plori_testkit::repo::TestRepo;
use serde_json::json;

/// A local clone, and the repository on the local GitHub that it pushes to.
pub struct Project {
    pub local: TestRepo,
    pub repository: Repository,
}

impl Project {
    pub fn new(repository: Repository) -> Self {
        let local = TestRepo::new();
        local.write("README.md", "# Orders\n").write(module(0), code(0, 0..50));
        let project = Self { local, repository };
        project.push_main();
        project
    }

    /// Both sides borrow the objects of `source`, and write nothing there.
    pub fn borrowing(source: &Path, repository: Repository) -> Self {
        let local =
            TestRepo::made_by(&["clone", "--quiet", "--shared", "--no-checkout", source.to_str().unwrap(), "."]);
        let alternates = "objects/info/alternates";
        std::fs::copy(local.path().join(".git").join(alternates), repository.git_dir().join(alternates)).unwrap();
        Self { local, repository }
    }

    pub fn push_main(&self) {
        self.repository.push(self.local.path(), &self.local.commit("Move on"), "main");
    }

    pub fn open_pull(&self) -> Pull {
        self.repository.open_pull(self.local.path(), &self.local.commit("Change the code"))
    }

    pub fn push(&self, pull: &Pull) {
        pull.push(self.local.path(), &self.local.commit("Change the code again"));
    }

    /// A pull request that adds a file of `lines` lines for each of `modules`.
    pub fn add_modules(&self, modules: Range<usize>, lines: usize) -> Pull {
        for number in modules {
            self.local.write(module(number), code(number, 0..lines));
        }
        self.open_pull()
    }

    /// A pull request that breaks a shell script, and the review that proves it.
    pub fn break_script(&self, round: usize) -> (Pull, ModelReply) {
        let (right, wrong) = ("echo $(($1 + $2))", "echo $(($1 - $2))");
        self.local.write("total.sh", format!("# Round {round}\n{right}\n"));
        self.push_main();
        self.local.write("total.sh", format!("# Round {round}\n{wrong}\n"));
        (self.open_pull(), report("total.sh", 2, wrong, right, "test $(sh total.sh 2 3) = 5"))
    }
}

/// A review with one finding, its fix and its reproducer.
pub fn report(path: &str, line: u32, quote: &str, suggestion: &str, command: &str) -> ModelReply {
    ModelReply::review(json!([{
        "path": path, "line": line, "quote": quote, "severity": "high", "confidence": "high",
        "title": "The total is wrong", "body": "It subtracts where it should add.",
        "suggestion": suggestion, "repro": {"command": command},
    }]))
}

/// A repository's name in the table.
pub fn label(source: &Path) -> String {
    source.file_stem().unwrap().to_string_lossy().into_owned()
}

pub fn module(number: usize) -> String {
    format!("orders/part_{}/rules_{number}.py", number / 10)
}

/// Python functions of five lines, with 46 bytes to a line on average.
pub fn code(module: usize, lines: Range<usize>) -> String {
    let line = |line: usize| match (line % 5, line / 5) {
        (0, rule) => format!("def apply_rule_{module}_{rule}(order, customer, rates):\n"),
        (1, rule) => format!("    subtotal = sum(item.price for item in order.items[{rule}:])\n"),
        (2, _) => format!("    discount = rates.discount_for(customer, tier={module})\n"),
        (3, rule) => format!("    return round(subtotal * (1 - discount), 2) + order.fees[{rule}]\n"),
        _ => "\n".into(),
    };
    lines.map(line).collect()
}
