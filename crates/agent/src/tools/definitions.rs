//! The tools as the model sees them. Every request carries this text, so each word has to earn its place.

use plori_llm::Tool;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Reviewer,
    Judge,
}

impl Role {
    pub fn phase(self) -> &'static str {
        match self {
            Self::Reviewer => "review",
            Self::Judge => "judge",
        }
    }

    pub fn answer_tool_name(self) -> &'static str {
        match self {
            Self::Reviewer => "submit_review",
            Self::Judge => "submit_verdict",
        }
    }

    /// The field by which an answer is recognised in plain text.
    pub fn answer_key(self) -> &'static str {
        match self {
            Self::Reviewer => "findings",
            Self::Judge => "verdict",
        }
    }

    pub fn answer_tool(self) -> Tool {
        let (description, parameters) = match self {
            Self::Reviewer => ("Finish with every finding, or none.", review_schema()),
            Self::Judge => ("Finish with your decision.", verdict_schema()),
        };
        tool(self.answer_tool_name(), description, parameters)
    }
}

pub(crate) fn definitions(role: Role, can_run: bool) -> Vec<Tool> {
    let mut tools = vec![
        tool(
            "read_file",
            "Read up to 500 numbered lines of a file as committed.",
            object(
                json!({"path": string(), "start_line": integer(), "end_line": integer(), "revision": choice(&["head", "base"])}),
                &["path"],
            ),
        ),
        tool(
            "grep",
            "Search the head by regular expression. path is a file, folder or glob.",
            object(json!({"pattern": string(), "path": string()}), &["pattern"]),
        ),
        tool("list_files", "List the files below a folder.", object(json!({"path": string()}), &[])),
        tool("find_symbol", "Find a name's definitions and uses.", object(json!({"name": string()}), &["name"])),
    ];
    tools.extend(can_run.then(|| {
        tool(
            "run",
            "Run sh -c at the root of a throwaway checkout of the head, with dependencies installed and no network. Files last between calls; processes do not. Temporary files go in $PLORI_SCRATCH.",
            object(json!({"command": string(), "timeout_seconds": integer()}), &["command"]),
        )
    }));
    tools.extend([
        tool(
            "remember",
            "Save one lasting fact about the repository for later reviews, such as how to run one test.",
            object(json!({"note": string()}), &["note"]),
        ),
        tool(
            "report_blocker",
            "Fail the review because it cannot be done.",
            object(json!({"reason": string()}), &["reason"]),
        ),
        role.answer_tool(),
    ]);
    tools
}

fn review_schema() -> Value {
    let file = object(json!({"path": string(), "content": string()}), &["path", "content"]);
    let finding = object(
        json!({
            "path": string(), "line": integer(), "end_line": integer(), "side": choice(&["new", "old"]), "quote": string(),
            "severity": choice(&["high", "medium", "low"]), "confidence": choice(&["high", "medium", "low"]),
            "title": string(), "body": string(), "suggestion": string(),
            "repro": object(json!({"command": string(), "files": list(file)}), &["command"]),
        }),
        &["path", "line", "quote", "severity", "confidence", "title", "body"],
    );
    let note = json!({"type": "string", "description": "One sentence of polish. Usually omit."});
    let fixed = json!({"type": "array", "items": string(), "description": "Only if open findings were listed."});
    object(json!({"findings": list(finding), "optional_note": note, "fixed": fixed}), &["findings"])
}

fn verdict_schema() -> Value {
    let distinct = json!({"type": "boolean", "description": "Only if already reported findings were listed."});
    let properties = json!({"reason": string(), "verdict": choice(&["confirmed", "rejected"]), "distinct": distinct});
    object(properties, &["reason", "verdict"])
}

fn tool(name: &str, description: &str, parameters: Value) -> Tool {
    Tool { name: name.into(), description: description.into(), parameters }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn choice(names: &[&str]) -> Value {
    json!({"type": "string", "enum": names})
}

fn string() -> Value {
    json!({"type": "string"})
}

fn integer() -> Value {
    json!({"type": "integer"})
}
