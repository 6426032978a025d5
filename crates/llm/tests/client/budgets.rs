use futures::future::join_all;
use plori_testkit::model::ModelReply;

use super::*;

#[tokio::test]
async fn the_request_budget_is_exact_to_the_byte() {
    for api in Api::ALL {
        let model = ScriptedModel::start(|_| ModelReply::text("ok"));
        let run = Run::with(&model, api, Options { request_budget: Some(4001), ..Options::default() });
        run.ask("é").await.unwrap();
        assert!(model.calls()[0].raw.contains("_tokens\":500"));
        let spare = (4001 - 251 - 500) * 3 - model.calls()[0].raw.len();
        run.ask(&format!("é{}", "x".repeat(spare))).await.unwrap();
        assert!(matches!(run.ask(&format!("é{}", "x".repeat(spare + 1))).await, Err(Error::Overflow { .. })));
        assert_eq!(model.count(), 2);

        let mut history = conversation("é");
        let room = run.client.room(&history);
        assert!(room > spare - 200);
        history.push_user("x".repeat(room));
        run.complete(&mut history).await.unwrap();
    }
}

#[test]
fn a_bad_number_fails_before_any_request_and_is_not_echoed() {
    let usual = Options::default;
    for (options, setting) in [
        (Options { request_budget: Some(0), ..usual() }, "estimated-request-token-budget"),
        (Options { max_output_tokens: Some(0), ..usual() }, "max-output-tokens"),
        (Options { temperature: Some(77.0), ..usual() }, "llm-temperature"),
        (Options { temperature: Some(f64::NAN), ..usual() }, "llm-temperature"),
    ] {
        let endpoint = Endpoint::new("https://gateway.test", "m", None).unwrap();
        let error = Client::new(endpoint, options, |_| {}).err().unwrap().to_string();
        assert!(error.contains(setting) && !error.contains("77"), "{error}");
    }
}

#[tokio::test]
async fn a_providers_overflow_shrinks_the_room_even_with_the_budget_off() {
    let model = ScriptedModel::start(|_| ModelReply::error(400, "prompt is too long"));
    let run = Run::with(&model, Api::Chat, Options { request_budget: None, ..Options::default() });
    assert_eq!(run.client.room(&conversation("")), usize::MAX);
    assert!(matches!(run.ask(&"x".repeat(40_000)).await, Err(Error::Overflow { .. })));
    assert!((20_000..31_000).contains(&run.client.room(&conversation(""))));
    assert_eq!(model.count(), 1);
}

#[tokio::test]
async fn a_review_of_a_silently_truncated_prompt_is_not_passed_on() {
    let diff = "+    total += price * quantity\n".repeat(4000);
    for api in Api::ALL {
        let model =
            ScriptedModel::start(|call| ModelReply::review(json!([])).usage(4096.min(call.raw.len() as u64 / 4), 9));
        let run = Run::new(&model, api);
        let error = run.ask(&diff).await.unwrap_err();
        assert!(matches!(&error, Error::Overflow { reason } if reason.contains("OLLAMA_CONTEXT_LENGTH")), "{error}");
        let room = run.client.room(&conversation(""));
        assert!((8000..4096 * 4).contains(&room));
        run.ask(&diff[..room]).await.unwrap();
    }
}

#[tokio::test]
async fn parallel_conversations_spend_the_run_budget_but_never_more() {
    let model = ScriptedModel::start(|call| {
        ModelReply::text("ok").usage(call.raw.len().div_ceil(3) as u64, call.body["max_tokens"].as_u64().unwrap())
    });
    let options = Options { run_budget: 20_000, max_output_tokens: Some(3000), ..Options::default() };
    let run = Run::with(&model, Api::Chat, options);
    let results = join_all((0..12).map(|_| run.ask("diff"))).await;
    assert_eq!(results.iter().filter(|result| **result == Err(Error::RunBudget { budget: 20_000 })).count(), 5);
    let spent: u64 = run.ledger().iter().map(|record| record.charged_tokens).sum();
    assert!((19_500..=20_000).contains(&spent), "{spent}");
    assert_eq!(run.client.tokens_left(), 20_000 - spent);
}

#[tokio::test]
async fn a_small_run_budget_serves_requests_that_use_little_of_their_cap() {
    let model = ScriptedModel::start(|_| ModelReply::text("ok").usage(100, 10));
    let run = Run::with(&model, Api::Chat, Options { run_budget: 5000, ..Options::default() });
    assert!(join_all((0..8).map(|_| run.ask("diff"))).await.iter().all(Result::is_ok));
    assert_eq!(run.client.tokens_left(), 5000 - 8 * 110);
}

#[tokio::test]
async fn the_ledger_has_costs_and_leaves_missing_counts_unknown() {
    for api in Api::ALL {
        let model =
            ScriptedModel::sequence([ModelReply::text("ok").usage(1000, 200), ModelReply::text("ok").no_usage()]);
        let run = Run::on(endpoint(&model, &[("LLM_API", api.name()), ("LLM_PRICES", "3/15")]), Options::default());
        run.ask("diff").await.unwrap();
        run.client.complete(&mut conversation("diff"), "judge").await.unwrap();
        let [counted, uncounted] = &run.ledger()[..] else { panic!() };
        assert_eq!((counted.charged_tokens, counted.cached_tokens, counted.cost_usd), (1200, None, Some(0.006)));
        assert_eq!((uncounted.input_tokens, uncounted.output_tokens, uncounted.cost_usd), (None, None, None));
        assert!(uncounted.phase == "judge" && uncounted.charged_tokens > uncounted.request_bytes / 3);
    }
}
