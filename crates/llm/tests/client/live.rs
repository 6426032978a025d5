//! Against whatever `LLM_*` names. `LLM_LIVE_APIS=chat,responses,messages` tries each of those protocols.

use super::*;

fn endpoints() -> Vec<Endpoint> {
    let with_api = |api: &str| {
        let variable =
            |name: &str| if name == "LLM_API" && !api.is_empty() { Some(api.into()) } else { std::env::var(name).ok() };
        Endpoint::from_variables(variable).unwrap().expect("set LLM_BASE_URL and LLM_MODEL")
    };
    std::env::var("LLM_LIVE_APIS").unwrap_or_default().split(',').map(with_api).collect()
}

fn brief() -> Options {
    Options { max_output_tokens: Some(2000), temperature: Some(0.0), ..Options::default() }
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_model_calls_a_tool_and_reads_its_result() {
    for endpoint in endpoints() {
        endpoint.check().await.unwrap();
        let api = endpoint.api();
        let run = Run::on(endpoint, brief());
        let mut history = Conversation::new("Use the read_file tool to read files.", vec![read_file()]);
        history.push_user("What is the number in the file limit.txt?");
        history.mark_shared_prefix();

        let reply = run.complete(&mut history).await.unwrap();
        let call = reply.calls.first().unwrap_or_else(|| panic!("{api}: no tool call in {reply:?}"));
        let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap();
        assert_eq!((&*call.name, &arguments["path"]), ("read_file", &json!("limit.txt")), "{api}");

        history.push_tool_result(&call.id, "The number is 731.");
        let reply = run.complete(&mut history).await.unwrap();
        assert!(reply.text.contains("731"), "{api}: {reply:?}");

        let ledger = run.ledger();
        let answered: Vec<_> = ledger.iter().filter(|record| record.outcome == "ok").collect();
        assert!(
            answered[0].output_tokens > Some(0) && answered[1].input_tokens > answered[0].input_tokens,
            "{ledger:?}"
        );
        println!("{api}: {}", json!(ledger));
    }
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_model_answers_in_json_without_tools() {
    for endpoint in endpoints() {
        let api = endpoint.api();
        let mut history = Conversation::new("You answer with JSON only.", Vec::new());
        history.expect_json();
        history.push_user(r#"Repeat this JSON: {"findings": []}"#);
        let reply = Run::on(endpoint, brief()).complete(&mut history).await.unwrap();
        assert!(reply.text.contains("\"findings\""), "{api}: {reply:?}");
    }
}
