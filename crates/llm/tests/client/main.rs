//! The client against a scripted model, over HTTP.

mod budgets;
mod faults;
mod live;
mod parameters;
mod protocols;

use std::sync::{Arc, Mutex};

use plori_llm::{Api, Client, Conversation, Endpoint, Error, Options, Record, Reply, Tool};
use plori_testkit::model::ScriptedModel;
use serde_json::json;

struct Run {
    client: Client,
    ledger: Arc<Mutex<Vec<Record>>>,
}

impl Run {
    fn new(model: &ScriptedModel, api: Api) -> Self {
        Self::with(model, api, Options::default())
    }

    fn with(model: &ScriptedModel, api: Api, options: Options) -> Self {
        Self::on(endpoint(model, &[("LLM_API", api.name())]), options)
    }

    fn on(endpoint: Endpoint, options: Options) -> Self {
        let ledger = Arc::new(Mutex::new(Vec::new()));
        let shared = ledger.clone();
        let client = Client::new(endpoint, options, move |record| shared.lock().unwrap().push(record.clone())).unwrap();
        Self { client, ledger }
    }

    async fn complete(&self, conversation: &mut Conversation) -> Result<Reply, Error> {
        self.client.complete(conversation, "review").await
    }

    async fn ask(&self, text: &str) -> Result<Reply, Error> {
        self.complete(&mut conversation(text)).await
    }

    fn ledger(&self) -> Vec<Record> {
        self.ledger.lock().unwrap().clone()
    }

    fn outcomes(&self) -> Vec<String> {
        self.ledger().into_iter().map(|record| record.outcome).collect()
    }
}

fn endpoint(model: &ScriptedModel, overrides: &[(&str, &str)]) -> Endpoint {
    let variable = |name: &str| {
        let overridden = overrides.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        overridden.or_else(|| model.env().into_iter().find(|pair| pair.0 == name).map(|pair| pair.1))
    };
    Endpoint::from_variables(variable).unwrap().unwrap()
}

fn read_file() -> Tool {
    Tool {
        name: "read_file".into(),
        description: "Reads a file.".into(),
        parameters: json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}),
    }
}

fn conversation(text: &str) -> Conversation {
    let mut conversation = Conversation::new("You review \"code\".", vec![read_file()]);
    conversation.push_user(text);
    conversation
}
