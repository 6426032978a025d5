//! "Sign in with GitHub": the OAuth web flow with PKCE.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use url::{Url, form_urlencoded};
use uuid::Uuid;

use super::GitHub;
use super::http::{Refusal, Request, not_found, parse_form, refuse, reply, with_header};
use super::world::{Grant, World};

const SIGN_IN_FORM: &str = r#"<!doctype html><html lang="en"><title>Sign in to the local GitHub</title>
<form method="post"><label>Username <input name="login" autofocus></label>
<button name="authorize" value="1">Authorize</button> <button name="deny" value="1">Cancel</button></form>"#;

pub(super) struct Authorization {
    user: u64,
    redirect_uri: String,
    challenge: Option<String>,
}

pub(super) fn handle(world: &mut World, request: &Request, step: &str) -> Result<Response, Refusal> {
    match (request.method.as_str(), step) {
        ("GET", "authorize") => match world.signed_in.clone() {
            Some(login) => authorize(world, request, Some(&login)),
            None => Ok(Html(SIGN_IN_FORM).into_response()),
        },
        ("POST", "authorize") => {
            let form = parse_form(&request.body);
            authorize(world, request, form.get("login").filter(|_| !form.contains_key("deny")).map(String::as_str))
        }
        ("POST", "access_token") => Ok(access_token(world, request)),
        _ => Err(not_found()),
    }
}

fn authorize(world: &mut World, request: &Request, login: Option<&str>) -> Result<Response, Refusal> {
    if request.parameter("client_id") != GitHub::CLIENT_ID {
        return Err(not_found());
    }
    let challenge = request.query.get("code_challenge").cloned();
    if challenge.is_some() && request.parameter("code_challenge_method") != "S256" {
        return Err(refuse(400, "code_challenge_method must be S256"));
    }
    let redirect_uri = request.parameter("redirect_uri").to_owned();
    let mut callback = Url::parse(&redirect_uri).map_err(|_| refuse(400, "The redirect_uri is not valid"))?;
    match login {
        Some(login) => {
            let (code, user) = (Uuid::new_v4().simple().to_string(), world.user(login).id);
            callback.query_pairs_mut().append_pair("code", &code);
            world.authorizations.insert(code, Authorization { user, redirect_uri, challenge });
        }
        None => drop(callback.query_pairs_mut().append_pair("error", "access_denied")),
    }
    callback
        .query_pairs_mut()
        .append_pair("iss", &format!("{}/login/oauth", world.url))
        .append_pair("state", request.parameter("state"));
    Ok(with_header(StatusCode::FOUND.into_response(), "location", callback))
}

/// Refusals come as 200 too, with an `error` field.
fn access_token(world: &mut World, request: &Request) -> Response {
    let mut form = request.query.clone();
    form.extend(serde_json::from_str(&request.body).unwrap_or_else(|_| parse_form(&request.body)));
    let fields = match redeem(world, &form) {
        Ok(token) => vec![("access_token", token), ("scope", String::new()), ("token_type", "bearer".into())],
        Err(error) => vec![("error", error.into())],
    };
    if request.header("accept").contains("application/json") {
        reply(200, json!(HashMap::<_, _>::from_iter(fields)))
    } else {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into_response()
    }
}

fn redeem(world: &mut World, form: &HashMap<String, String>) -> Result<String, &'static str> {
    let field = |name| form.get(name).map_or("", String::as_str);
    if field("client_id") != GitHub::CLIENT_ID || field("client_secret") != GitHub::CLIENT_SECRET {
        return Err("incorrect_client_credentials");
    }
    let authorization = world.authorizations.remove(field("code")).ok_or("bad_verification_code")?;
    if form.get("redirect_uri").is_some_and(|uri| *uri != authorization.redirect_uri) {
        return Err("redirect_uri_mismatch");
    }
    let answer = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, field("code_verifier").as_bytes()));
    if authorization.challenge.is_some_and(|challenge| challenge != answer) {
        return Err("invalid_grant");
    }
    Ok(world.issue_token("gho_", Grant::OAuth { user: authorization.user }))
}

/// `DELETE /applications/{client_id}/token`, which takes the app's own credentials.
pub(super) fn revoke(world: &mut World, request: &Request, client_id: &str) -> Result<Response, Refusal> {
    if client_id != GitHub::CLIENT_ID || request.token.as_deref() != Some(GitHub::CLIENT_SECRET) {
        return Err(not_found());
    }
    world.tokens.remove(request.json()?["access_token"].as_str().unwrap_or_default()).ok_or_else(not_found)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
