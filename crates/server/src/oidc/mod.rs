//! Checks a GitHub Actions OIDC token.

mod keys;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use plori_review::is_repository_name;
use plori_store::{Facts, Grant, WorkflowJob};
use serde::Deserialize;
use time::OffsetDateTime;

use self::keys::SigningKeys;
use crate::error::ApiError;

/// Allowed between GitHub's clock and ours. A used `jti` is remembered this long past its token's expiry.
const CLOCK_SKEW_SECONDS: i64 = 60;

pub struct Issuer {
    url: String,
    audience: String,
    validation: Validation,
    keys: SigningKeys,
}

/// GitHub sends its ids as strings of digits.
#[derive(Deserialize)]
struct Claims {
    jti: String,
    exp: i64,
    iat: i64,
    repository: String,
    repository_id: String,
    repository_owner_id: String,
    repository_visibility: String,
    event_name: String,
    #[serde(default)]
    actor: String,
    #[serde(default)]
    actor_id: String,
    #[serde(default)]
    run_attempt: String,
}

impl Issuer {
    pub fn new(url: &str, audience: &str) -> Self {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[url]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "nbf"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS.unsigned_abs();
        Self { url: url.to_owned(), audience: audience.to_owned(), validation, keys: SigningKeys::new(url) }
    }

    /// `host` is the GitHub whose repositories this issuer speaks for.
    pub async fn verify(&self, token: &str, host: &str) -> Result<Grant, ApiError> {
        let unverified = jsonwebtoken::decode_header(token).map_err(|_| invalid("is not a JWT signed with RS256"))?;
        if unverified.alg != Algorithm::RS256 {
            return Err(invalid("is not signed with RS256"));
        }
        let key_id = unverified.kid.ok_or_else(|| invalid("names no signing key"))?;
        let key = (self.keys.find(&key_id).await?)
            .ok_or_else(|| invalid(&format!("is signed with a key that {} does not publish", self.url)))?;
        let claims: Claims =
            jsonwebtoken::decode(token, &key, &self.validation).map_err(|error| self.explain(error.kind()))?.claims;
        claims.into_grant(host)
    }

    fn explain(&self, error: &ErrorKind) -> ApiError {
        match error {
            ErrorKind::InvalidIssuer => invalid(&format!("is from another issuer than {}", self.url)),
            ErrorKind::InvalidAudience => invalid(&format!("is for another audience than {}", self.audience)),
            ErrorKind::ExpiredSignature => invalid("has expired"),
            ErrorKind::ImmatureSignature => invalid("is not valid yet"),
            ErrorKind::InvalidSignature => invalid("has a wrong signature"),
            ErrorKind::MissingRequiredClaim(claim) => invalid(&format!("lacks the claim {claim}")),
            ErrorKind::Json(error) => invalid(&format!("has unusable claims: {error}")),
            _ => invalid("is malformed"),
        }
    }
}

impl Claims {
    fn into_grant(self, host: &str) -> Result<Grant, ApiError> {
        let now = OffsetDateTime::now_utc().unix_timestamp();
        if self.iat > now + CLOCK_SKEW_SECONDS {
            return Err(invalid("was issued in the future"));
        }
        let unusable = |claim: &str| invalid(&format!("has an unusable {claim} claim"));
        if self.jti.is_empty() {
            return Err(unusable("jti"));
        }
        if !is_repository_name(&self.repository) {
            return Err(unusable("repository"));
        }
        let id = |text: &str, claim| text.parse::<i64>().ok().filter(|id| *id > 0).ok_or_else(|| unusable(claim));
        let time = |seconds: i64, claim| OffsetDateTime::from_unix_timestamp(seconds).map_err(|_| unusable(claim));
        Ok(Grant {
            facts: Facts {
                host: host.to_owned(),
                repository_id: id(&self.repository_id, "repository_id")?,
                repository: self.repository,
                owner_id: id(&self.repository_owner_id, "repository_owner_id")?,
                public: self.repository_visibility == "public",
                seen_at: time(self.iat.clamp(0, now), "iat")?,
            },
            job: WorkflowJob {
                event: self.event_name,
                actor: self.actor,
                actor_id: self.actor_id.parse().ok(),
                rerun: self.run_attempt.parse::<u64>().is_ok_and(|attempt| attempt > 1),
            },
            jti: self.jti,
            jti_expires_at: time(self.exp.saturating_add(CLOCK_SKEW_SECONDS + 1), "exp")?,
        })
    }
}

pub fn invalid(problem: &str) -> ApiError {
    ApiError::unauthorized("invalid_oidc_token", format!("The OIDC token {problem}. Ask GitHub Actions for a new one."))
}
