//! The signed links that appear on pull requests.

use time::{Duration, OffsetDateTime};
use uuid::Uuid;

use crate::Keys;

const CLAIM: &str = "claim link";
const READ_RUN: &str = "read run";
const CLAIM_LINK_LIFE: Duration = Duration::days(7);

/// Says which repository a visitor means. It is posted in public, so it proves nothing about them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClaimLink {
    pub agent_id: Uuid,
    pub generation: i32,
    pub issued_at: OffsetDateTime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ClaimLinkError {
    #[error("this server did not make the link")]
    Altered,
    #[error("the link has expired")]
    Expired,
}

impl ClaimLink {
    pub fn token(&self, keys: &Keys) -> String {
        let issued_at = self.issued_at.unix_timestamp().to_be_bytes();
        keys.sign(CLAIM, &[self.agent_id.as_bytes().as_slice(), &self.generation.to_be_bytes(), &issued_at].concat())
    }

    fn decode(payload: &[u8]) -> Option<Self> {
        let (agent_id, rest) = payload.split_first_chunk()?;
        let (generation, issued_at) = rest.split_first_chunk()?;
        Some(Self {
            agent_id: Uuid::from_bytes(*agent_id),
            generation: i32::from_be_bytes(*generation),
            issued_at: OffsetDateTime::from_unix_timestamp(i64::from_be_bytes(issued_at.try_into().ok()?)).ok()?,
        })
    }
}

impl Keys {
    pub fn claim_url(&self, public_url: &str, agent_id: Uuid, generation: i32) -> String {
        let link = ClaimLink { agent_id, generation, issued_at: OffsetDateTime::now_utc() };
        format!("{public_url}/github/claim?t={}", link.token(self))
    }

    pub fn read_claim(&self, token: &str) -> Result<ClaimLink, ClaimLinkError> {
        let link = self.verify(CLAIM, token).as_deref().and_then(ClaimLink::decode).ok_or(ClaimLinkError::Altered)?;
        let fresh = OffsetDateTime::now_utc() - link.issued_at < CLAIM_LINK_LIFE;
        fresh.then_some(link).ok_or(ClaimLinkError::Expired)
    }

    /// For a private repository the link carries a token that opens this run's findings, and nothing else.
    pub fn run_url(&self, public_url: &str, agent_id: Uuid, session_id: Uuid, run_id: Uuid, public: bool) -> String {
        let page = format!("{public_url}/agent/{agent_id}?session={session_id}");
        if public { page } else { format!("{page}&run={run_id}&t={}", self.sign(READ_RUN, run_id.as_bytes())) }
    }

    pub fn may_read_run(&self, run_id: Uuid, token: &str) -> bool {
        self.verify(READ_RUN, token).is_some_and(|payload| payload == run_id.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token_of(url: &str) -> &str {
        url.rsplit_once("t=").unwrap().1
    }

    #[test]
    fn a_claim_link_names_its_agent_until_it_expires() {
        let (keys, agent_id) = (Keys::new(&"secret".into(), &[]), Uuid::new_v4());
        let link = keys.read_claim(token_of(&keys.claim_url("", agent_id, 3))).unwrap();
        assert_eq!((link.agent_id, link.generation), (agent_id, 3));
        let old = ClaimLink { issued_at: link.issued_at - CLAIM_LINK_LIFE, ..link };
        assert_eq!(keys.read_claim(&old.token(&keys)), Err(ClaimLinkError::Expired));
    }

    #[test]
    fn a_run_link_opens_one_run_and_claims_nothing() {
        let (keys, run_id) = (Keys::new(&"secret".into(), &[]), Uuid::new_v4());
        let url = keys.run_url("", Uuid::nil(), Uuid::nil(), run_id, false);
        assert!(keys.may_read_run(run_id, token_of(&url)));
        assert!(!keys.may_read_run(Uuid::new_v4(), token_of(&url)));
        assert_eq!(keys.read_claim(token_of(&url)), Err(ClaimLinkError::Altered));
    }
}
