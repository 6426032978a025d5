//! Signing and sealing under the service's secret.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use secrecy::{ExposeSecret, SecretString};

/// The current secret signs and seals. Previous ones still verify and open, so that it can be rotated.
pub struct Keys(Vec<Derived>);

struct Derived {
    signing: hmac::Key,
    sealing: RandomizedNonceKey,
}

impl Derived {
    fn from(secret: &SecretString) -> Self {
        let root = hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes());
        Self {
            signing: hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&root, b"signing").as_ref()),
            sealing: RandomizedNonceKey::new(&AES_256_GCM, hmac::sign(&root, b"sealing").as_ref())
                .expect("a SHA-256 tag is as long as an AES-256 key"),
        }
    }

    fn open(&self, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, body) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut body = body.to_vec();
        Some(self.sealing.open_in_place(Nonce::from(nonce), Aad::from(context), &mut body).ok()?.to_vec())
    }
}

impl Keys {
    pub fn new(secret: &SecretString, previous: &[SecretString]) -> Self {
        Self(std::iter::once(secret).chain(previous).map(Derived::from).collect())
    }

    /// A URL-safe token that carries `payload` in the clear, and verifies only for the same `purpose`.
    pub fn sign(&self, purpose: &str, payload: &[u8]) -> String {
        let tag = hmac::sign(&self.0[0].signing, &signed_message(purpose, payload));
        BASE64.encode([tag.as_ref(), payload].concat())
    }

    pub fn verify(&self, purpose: &str, token: &str) -> Option<Vec<u8>> {
        let bytes = BASE64.decode(token).ok()?;
        let (tag, payload) = bytes.split_at_checked(hmac::HMAC_SHA256.digest_algorithm().output_len())?;
        let message = signed_message(purpose, payload);
        self.0.iter().any(|key| hmac::verify(&key.signing, &message, tag).is_ok()).then(|| payload.to_vec())
    }

    /// Encrypts `plain` so that it opens only in the same `context`.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Vec<u8> {
        let mut body = plain.to_vec();
        let nonce = self.0[0]
            .sealing
            .seal_in_place_append_tag(Aad::from(context), &mut body)
            .expect("the input is far below the cipher's limit");
        [nonce.as_ref().as_slice(), &body].concat()
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        self.0.iter().find_map(|key| key.open(context, sealed))
    }

    pub(crate) fn open_text(&self, context: &str, sealed: &[u8]) -> Option<SecretString> {
        String::from_utf8(self.open(context, sealed)?).ok().map(SecretString::from)
    }

    /// Seals anew what only a previous secret opens.
    pub(crate) fn reseal(&self, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let plain = self.0[1..].iter().find_map(|key| key.open(context, sealed))?;
        Some(self.seal(context, &plain))
    }

    pub(crate) fn is_rotating(&self) -> bool {
        self.0.len() > 1
    }
}

fn signed_message(purpose: &str, payload: &[u8]) -> Vec<u8> {
    [purpose.as_bytes(), b"\0", payload].concat()
}

#[cfg(test)]
mod tests {
    use plori_testkit::mutation::single_edits;

    use super::*;

    fn keys(secret: &str, previous: &[&str]) -> Keys {
        Keys::new(&secret.into(), &previous.iter().map(|&secret| secret.into()).collect::<Vec<_>>())
    }

    #[test]
    fn a_signature_holds_for_one_purpose_payload_and_secret() {
        let token = keys("a", &[]).sign("claim", b"payload");
        assert_eq!(keys("a", &[]).verify("claim", &token).unwrap(), b"payload");
        assert_eq!(keys("a", &[]).verify("read", &token), None);
        assert_eq!(keys("b", &[]).verify("claim", &token), None);
        for altered in single_edits(&token) {
            assert_eq!(keys("a", &[]).verify("claim", &altered), None, "{altered:?}");
        }
    }

    #[test]
    fn a_seal_opens_only_in_its_context() {
        let sealed = keys("a", &[]).seal("run 1", b"token");
        assert_eq!(keys("a", &[]).open("run 1", &sealed).unwrap(), b"token");
        assert_eq!(keys("a", &[]).open("run 2", &sealed), None);
        assert_eq!(keys("b", &[]).open("run 1", &sealed), None);
        for place in 0..sealed.len() {
            let mut flipped = sealed.clone();
            flipped[place] ^= 1;
            assert_eq!(
                [&flipped[..], &sealed[..place]].map(|altered| keys("a", &[]).open("run 1", altered)),
                [None, None]
            );
        }
    }

    #[test]
    fn rotation_accepts_the_previous_secret_and_writes_with_the_new_one() {
        let (old, both, new) = (keys("a", &[]), keys("b", &["a"]), keys("b", &[]));
        assert!(both.verify("claim", &old.sign("claim", b"x")).is_some());
        assert!(new.verify("claim", &both.sign("claim", b"x")).is_some());
        let resealed = both.reseal("key", &old.seal("key", b"x")).unwrap();
        assert_eq!(new.open("key", &resealed).unwrap(), b"x");
        assert_eq!(both.reseal("key", &resealed), None);
    }
}
