use plori_testkit::model::{ModelReply, Role};

use super::*;

#[tokio::test]
async fn one_conversation_runs_over_every_protocol_and_each_request_extends_the_last() {
    for (api, as_json) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let model = ScriptedModel::start(move |call| {
            let reply = match call.turn() {
                0 => ModelReply::text("Looking.")
                    .and_call("read_file", json!({"path": "añadir.py"}))
                    .and_call("grep", json!({})),
                1 => ModelReply::empty(),
                _ => ModelReply::text("```\n完了\n```"),
            };
            if as_json { reply.reasoning("private").as_json() } else { reply.reasoning("private") }
        });
        let run = Run::new(&model, api);
        let mut history = conversation("diff\0\r\n\\");
        let reply = run.complete(&mut history).await.unwrap();
        assert_eq!((&*reply.text, &*reply.calls[0].arguments), ("Looking.", r#"{"path":"añadir.py"}"#));
        history.push_user("Two turns are left.");
        history.push_tool_result(&reply.calls[0].id, "x = \"1\"\n");
        assert_eq!(run.complete(&mut history).await.unwrap(), Reply::default());
        history.push_user("Say something.");
        assert_eq!(run.complete(&mut history).await.unwrap().text, "```\n完了\n```");

        let calls = model.calls();
        assert_eq!((&*calls[2].system, &*calls[2].messages[0].text), ("You review \"code\".", "diff\0\r\n\\"));
        assert_eq!(calls[2].tool_results(), ["x = \"1\"\n", "This call was not run."]);
        assert!(calls[2].messages[1].has_reasoning);
        for pair in calls.windows(2) {
            assert!(pair[1].raw.starts_with(pair[0].raw.strip_suffix("]}").unwrap()), "{api}");
        }
        let sizes: Vec<_> = run.ledger().iter().map(|record| record.request_bytes as usize).collect();
        assert_eq!(sizes, calls.iter().map(|call| call.raw.len()).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn malformed_arguments_reach_the_caller_but_not_the_history() {
    for api in Api::ALL {
        let model = ScriptedModel::sequence([ModelReply::raw_call("read_file", "{\"path\": "), ModelReply::text("ok")]);
        let run = Run::new(&model, api);
        let mut history = conversation("diff");
        let call = run.complete(&mut history).await.unwrap().calls.remove(0);
        assert_eq!(call.arguments, "{\"path\": ");
        history.push_tool_result(&call.id, "That was not JSON.");
        run.complete(&mut history).await.unwrap();
        assert_eq!(model.calls()[1].messages[1].calls[0].arguments, "{}");
    }
}

#[tokio::test]
async fn bundles_share_a_prefix_that_messages_marks_for_the_cache() {
    for api in Api::ALL {
        let model = ScriptedModel::start(|_| ModelReply::text("ok"));
        let run = Run::new(&model, api);
        let mut shared = conversation("the pull request");
        shared.mark_shared_prefix();
        for bundle in ["first bundle", "second bundle"] {
            let mut history = shared.clone();
            history.push_user(bundle);
            run.complete(&mut history).await.unwrap();
        }
        let calls = model.calls();
        assert_eq!(calls[0].raw.split("first bundle").next(), calls[1].raw.split("second bundle").next());
        assert_eq!(calls[0].messages.iter().map(|message| message.role).collect::<Vec<_>>(), [Role::User]);
        let marked = ["", "/system/0", "/messages/0/content/0", "/messages/0/content/1"]
            .map(|place| calls[0].body.pointer(&format!("{place}/cache_control")).is_some());
        assert_eq!(marked, if api == Api::Messages { [true, true, true, false] } else { [false; 4] });
    }
}

#[tokio::test]
async fn the_key_goes_in_the_protocols_header_and_is_optional() {
    let model = ScriptedModel::start(|_| ModelReply::text("ok"));
    let pasted = format!("{}/chat/completions/", model.base_url());
    for variables in [("LLM_BASE_URL", &*pasted), ("LLM_API", "messages"), ("LLM_API_KEY", "")] {
        endpoint(&model, &[variables]).check().await.unwrap();
    }
    let calls = model.calls();
    let headers: Vec<_> = calls.iter().map(|call| (call.header("authorization"), call.header("x-api-key"))).collect();
    let bearer = format!("Bearer {}", ScriptedModel::KEY);
    assert_eq!(headers, [(Some(&*bearer), None), (None, Some(ScriptedModel::KEY)), (None, None)]);
}

#[tokio::test]
async fn an_accounts_address_that_resolves_to_a_private_one_gets_no_request() {
    let model = ScriptedModel::clean();
    let address = model.base_url().replace("http://127.0.0.1", "https://localhost");
    let error = Endpoint::of_account(&address, "m", None).unwrap().check().await.unwrap_err();
    assert!(matches!(&error, Error::Config { message } if message.contains("public https://")), "{error}");
}

#[test]
fn the_manual_lists_every_variable_and_each_providers_address_and_protocol() {
    let manual = include_str!("../../../../docs/models.md");
    let providers = manual.lines().filter_map(|row| match row.split('`').collect::<Vec<_>>()[..] {
        [name, url, _, api, ..] if name.starts_with("| ") && url.starts_with("http") => Some((url, api)),
        _ => None,
    });
    assert_eq!(providers.clone().count(), 10);
    for (url, api) in providers {
        let variable = |name: &str| {
            assert!(manual.contains(&format!("| `{name}` |")), "{name}");
            [("LLM_BASE_URL", url), ("LLM_MODEL", "m")].iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
        };
        let endpoint = Endpoint::from_variables(variable).unwrap().unwrap();
        assert_eq!(
            (endpoint.base_url().as_str().trim_end_matches('/'), endpoint.api().name()),
            (&*url.to_lowercase(), api)
        );
    }
}
