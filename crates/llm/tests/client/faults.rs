use std::time::{Duration, Instant};

use futures::future::join_all;
use plori_testkit::model::ModelReply;

use super::*;

fn busy(status: u16) -> ModelReply {
    ModelReply::error(status, "busy").header("retry-after", "0")
}

#[tokio::test]
async fn a_passing_fault_is_retried_with_the_same_request_and_every_try_is_recorded() {
    let partial = || ModelReply::review(json!([]));
    let faults = [
        (busy(429), "rate_limited"),
        (ModelReply::error(529, "Overloaded"), "server_error"),
        (ModelReply::error_in_stream("upstream failed"), "server_error"),
        (ModelReply::http(200, json!({"error": {"code": 502, "message": "upstream failed"}})), "server_error"),
        (ModelReply::http(200, json!({"status": "fine"})), "broken_stream"),
        (partial().broken(), "broken_stream"),
        (partial().stalled(), "stalled"),
        (ModelReply::stall(), "stalled"),
    ];
    let cases = Api::ALL.into_iter().flat_map(|api| faults.clone().map(|fault| (api, fault)));
    join_all(cases.map(async |(api, (fault, outcome))| {
        let model = ScriptedModel::sequence([fault, ModelReply::text("ok")]);
        let run = Run::with(&model, api, Options { timeout: Duration::from_secs(6), ..Options::default() });
        assert_eq!(run.ask("diff").await.unwrap(), Reply { text: "ok".into(), calls: Vec::new() });
        assert_eq!(run.outcomes(), [outcome, "ok"], "{api}");
        assert_eq!(model.calls()[0].raw, model.calls()[1].raw);
    }))
    .await;
}

#[tokio::test]
async fn retry_after_is_sat_out_unless_it_outlasts_the_run() {
    let limited = |seconds| ModelReply::error(429, "slow down").header("retry-after", seconds);
    let model = ScriptedModel::sequence([limited("2"), ModelReply::text("ok"), limited("86400")]);
    let (run, started) = (Run::new(&model, Api::Chat), Instant::now());
    run.ask("diff").await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(2));
    assert!(run.ask("diff").await.unwrap_err().to_string().contains("a wait of 86400 s"));
    assert_eq!(model.count(), 3);
}

#[tokio::test]
async fn a_wait_that_only_the_message_names_is_honoured() {
    for limited in [
        ModelReply::error(429, "Quota exceeded.\nPlease retry in 86400.4s."),
        ModelReply::error(429, "Please try again in 1440m0s. Or upgrade."),
        ModelReply::error_in_stream("Rate limit reached. Please try again in 86400000ms."),
    ] {
        let model = ScriptedModel::sequence([limited]);
        let error = Run::new(&model, Api::Chat).ask("diff").await.unwrap_err().to_string();
        assert!(error.contains("a wait of 86400 s"), "{error}");
    }
}

#[tokio::test]
async fn a_garbled_sample_is_drawn_again_and_a_filtered_one_is_a_refusal() {
    let ending = |reason| ModelReply::http(200, json!({"choices": [{"message": {}, "finish_reason": reason}]}));
    let unparsed = ModelReply::http(400, json!({"error": {"code": "output_parse_failed"}}));
    let model =
        ScriptedModel::sequence([ending("function_call_filter: MALFORMED_FUNCTION_CALL"), unparsed, ending("SAFETY")]);
    assert!(matches!(Run::new(&model, Api::Chat).ask("diff").await, Err(Error::Refused { .. })));
    assert_eq!(model.count(), 3);
}

#[tokio::test]
async fn a_dead_endpoint_fails_with_its_reason() {
    let model = ScriptedModel::start(|_| ModelReply::error(500, "disk full"));
    // Bound, so that nothing else can take the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let nowhere = Endpoint::new(&format!("http://{}/v1", closed.local_addr().unwrap()), "m", None).unwrap();
    let (failing, refusing) = (Run::new(&model, Api::Chat), Run::on(nowhere, Options::default()));
    let (failed, refused) = tokio::join!(failing.ask("diff"), refusing.ask("diff"));
    assert_eq!(failed.unwrap_err().to_string(), "The model's endpoint failed in 5 attempts (HTTP 500: disk full).");
    let refused = refused.unwrap_err().to_string();
    assert!(refused.contains("refused") && refused.contains("LLM_BASE_URL") && !refused.contains("127.0"), "{refused}");
    assert_eq!((failing.client.tokens_left(), refusing.client.tokens_left()), (2_000_000, 2_000_000));
}

#[tokio::test]
async fn what_cannot_pass_fails_at_once_and_names_the_setting_but_not_the_key() {
    for (reply, setting) in [
        (ModelReply::error(401, &format!("Incorrect API key provided: {}", ScriptedModel::KEY)), "LLM_API_KEY"),
        (ModelReply::error(402, "Payment required"), "LLM_API_KEY"),
        (ModelReply::http(429, json!({"error": {"code": "insufficient_quota"}})), "LLM_API_KEY"),
        (ModelReply::http(200, json!({"error": {"code": 401, "message": "Who?"}})), "LLM_API_KEY"),
        (ModelReply::verbatim(200, "data: {\"error\":{\"code\":402}}\n\n"), "LLM_API_KEY"),
        (ModelReply::verbatim(200, "<!doctype html>"), "LLM_BASE_URL"),
    ] {
        let model = ScriptedModel::sequence([reply]);
        let run = Run::on(endpoint(&model, &[("LLM_FALLBACK_MODELS", "other")]), Options::default());
        let error = run.ask("diff").await.unwrap_err().to_string();
        assert!(error.contains(setting) && !error.contains(ScriptedModel::KEY), "{error}");
        assert_eq!(model.count(), 1);
    }
}

#[tokio::test]
async fn truncation_and_refusal_are_errors_that_leave_the_history_alone() {
    for api in Api::ALL {
        let replies = [ModelReply::review(json!([])).truncated(), ModelReply::refusal("No."), ModelReply::text("ok")];
        let model = ScriptedModel::sequence(replies);
        let (run, mut history) = (Run::new(&model, api), conversation("diff"));
        assert_eq!(run.complete(&mut history).await, Err(Error::Truncated));
        assert!(matches!(run.complete(&mut history).await, Err(Error::Refused { .. })));
        run.complete(&mut history).await.unwrap();
        assert_eq!(model.calls()[2].raw, model.calls()[0].raw);
        assert_eq!(run.outcomes(), ["truncated", "refused", "ok"]);
    }
}

#[tokio::test]
async fn rejected_tools_are_their_own_error() {
    let model = ScriptedModel::start(|_| ModelReply::error(404, "No endpoints found that support tool use."));
    assert!(matches!(Run::new(&model, Api::Chat).ask("diff").await, Err(Error::ToolsRejected { .. })));
    assert_eq!(model.count(), 1);
}

#[tokio::test]
async fn a_fallback_takes_over_for_the_run_without_the_other_models_reasoning() {
    for api in Api::ALL {
        let model = ScriptedModel::start(|call| match (call.model.as_str(), call.turn()) {
            ("scripted", 0) => ModelReply::call("read_file", json!({})).reasoning("private"),
            ("scripted", _) => busy(503),
            ("gone", _) => ModelReply::error(404, "no such model"),
            _ => ModelReply::text("ok"),
        });
        let variables = [("LLM_API", api.name()), ("LLM_FALLBACK_MODELS", "gone,spare")];
        let (run, mut history) = (Run::on(endpoint(&model, &variables), Options::default()), conversation("diff"));
        run.complete(&mut history).await.unwrap();
        assert!(run.client.notices().is_empty());
        run.complete(&mut history).await.unwrap();
        run.ask("another").await.unwrap();
        let models: Vec<_> = run.ledger().into_iter().map(|record| record.model).collect();
        assert_eq!(models, ["scripted", "scripted", "scripted", "scripted", "gone", "spare", "spare"]);
        assert!(!model.calls()[5].raw.contains("private"));
        assert_eq!(run.client.notices(), ["The main model was unavailable, so the fallback model spare was used."]);
    }
}

#[tokio::test]
async fn the_deadline_ends_a_request() {
    let model = ScriptedModel::start(|_| ModelReply::stall());
    let options = Options { deadline: Instant::now() + Duration::from_secs(2), ..Options::default() };
    assert_eq!(Run::with(&model, Api::Chat, options).ask("diff").await, Err(Error::Deadline));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_request_is_hung_up_on_and_recorded() {
    let model = Arc::new(ScriptedModel::start(|_| ModelReply::text("so far").stalled()));
    let (run, waiting) = (Run::new(&model, Api::Chat), model.clone());
    tokio::select! {
        reply = run.ask("diff") => panic!("{reply:?}"),
        _ = tokio::task::spawn_blocking(move || waiting.wait_for_calls(1)) => {}
    }
    let record = run.ledger().remove(0);
    assert_eq!((&*record.outcome, record.input_tokens), ("cancelled", None));
    assert!(record.charged_tokens >= record.request_bytes / 3);
    plori_testkit::wait::until("the connection to close", || (model.in_flight() == 0).then_some(()));
}

#[tokio::test]
async fn a_check_does_not_wait_for_a_fault_to_pass() {
    let model = ScriptedModel::sequence([ModelReply::error(500, "down"), ModelReply::text("O").truncated()]);
    assert!(endpoint(&model, &[]).check().await.unwrap_err().to_string().contains("HTTP 500: down"));
    endpoint(&model, &[]).check().await.unwrap();
}

#[tokio::test]
async fn a_connection_that_closes_unannounced_does_not_fail_even_a_check() {
    let model = ScriptedModel::start(|_| ModelReply::text("ok"));
    let behind = url::Url::parse(&model.base_url()).unwrap().port().unwrap();
    let front = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/v1", front.local_addr().unwrap());
    tokio::spawn(async move {
        drop(front.accept().await);
        let (mut client, _) = front.accept().await.unwrap();
        let mut server = tokio::net::TcpStream::connect(("127.0.0.1", behind)).await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    endpoint(&model, &[("LLM_BASE_URL", &address)]).check().await.unwrap();
    assert_eq!(model.calls()[0].header("connection"), Some("close"));
}
