//! The issuer of Actions' OIDC tokens.

use std::sync::{Arc, Mutex};

use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use aws_lc_rs::{hmac, rand};
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value, json};
use time::OffsetDateTime;
use uuid::Uuid;

use super::http::{Refusal, Request, not_found, refuse, reply};
use super::world::World;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signing {
    Valid,
    /// Names the issuer's key, but is signed with another.
    WrongKey,
    /// Names a key that the issuer does not list.
    UnknownKid,
    /// HMAC, keyed with the issuer's public key.
    Hs256,
    /// `alg: none`.
    Unsigned,
}

/// Keys take long to make, so all issuers of a process share them.
fn key(generation: usize) -> Arc<KeyPair> {
    static KEYS: Mutex<Vec<Arc<KeyPair>>> = Mutex::new(Vec::new());
    let mut keys = KEYS.lock().expect("making a key does not panic");
    while keys.len() <= generation {
        keys.push(Arc::new(KeyPair::generate(KeySize::Rsa2048).expect("generate an RSA key")));
    }
    keys[generation].clone()
}

fn key_id(generation: usize) -> String {
    format!("key-{generation}")
}

pub(super) fn sign(generation: usize, claims: &Value, signing: Signing) -> String {
    let algorithm = match signing {
        Signing::Hs256 => "HS256",
        Signing::Unsigned => "none",
        _ => "RS256",
    };
    let kid = if signing == Signing::UnknownKid { Uuid::new_v4().to_string() } else { key_id(generation) };
    let header = json!({"alg": algorithm, "kid": kid, "typ": "JWT"});
    let message = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    let key = key(generation + usize::from(signing == Signing::WrongKey));
    let signature = match signing {
        Signing::Unsigned => Vec::new(),
        Signing::Hs256 => {
            let secret = hmac::Key::new(hmac::HMAC_SHA256, key.public_key().as_ref());
            hmac::sign(&secret, message.as_bytes()).as_ref().to_vec()
        }
        _ => {
            let mut signature = vec![0; key.public_modulus_len()];
            key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message.as_bytes(), &mut signature).expect("sign");
            signature
        }
    };
    format!("{message}.{}", BASE64.encode(signature))
}

/// Sets the claims that differ between two tokens of one job.
pub(super) fn stamp(claims: &mut Value, audience: &str) {
    let now = OffsetDateTime::now_utc().unix_timestamp();
    claims["aud"] = audience.into();
    claims["jti"] = Uuid::new_v4().to_string().into();
    claims["iat"] = now.into();
    claims["nbf"] = (now - 300).into();
    claims["exp"] = (now + 300).into();
}

pub(super) fn handle(world: &World, request: &Request, path: &[&str]) -> Result<Response, Refusal> {
    let issuer = world.issuer();
    let body = match path {
        [".well-known", _] if world.issuer_down => return Err(refuse(503, "Service Unavailable")),
        [".well-known", "openid-configuration"] => json!({
            "issuer": issuer,
            "jwks_uri": format!("{issuer}/.well-known/jwks"),
            "subject_types_supported": ["public", "pairwise"],
            "response_types_supported": ["id_token"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "scopes_supported": ["openid"],
        }),
        [".well-known", "jwks"] => json!({"keys": (0..=world.key_generation).map(public_key).collect::<Vec<_>>()}),
        ["idtoken"] => {
            let claims = request.token.as_ref().and_then(|token| world.identities.get(token));
            let mut claims = claims.ok_or_else(|| refuse(401, "The request token is not valid"))?.clone();
            let owner_url = format!("{}/{}", world.url, claims["repository_owner"].as_str().unwrap_or_default());
            stamp(&mut claims, request.query.get("audience").unwrap_or(&owner_url));
            json!({"value": sign(world.key_generation, &claims, Signing::Valid)})
        }
        _ => return Err(not_found()),
    };
    Ok(reply(200, body))
}

fn public_key(generation: usize) -> Value {
    let PublicKeyComponents::<Vec<u8>> { n, e } = key(generation).public_key().into();
    json!({"kty": "RSA", "alg": "RS256", "use": "sig", "kid": key_id(generation), "n": BASE64.encode(n), "e": BASE64.encode(e)})
}
