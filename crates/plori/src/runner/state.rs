//! Earlier findings, as one signed word that travels in the pull request's comment.
//!
//! Whoever could forge it could mark any file as reviewed, so it is signed over its repository and pull request, with
//! a key that comes from the only secret the job has.

use aws_lc_rs::{hkdf, hmac};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use plori_review::text::{clip, clip_middle};
use plori_review::{ReviewRequest, SessionState};
use secrecy::{ExposeSecret, SecretString};

/// Half of the comment size that GitHub documents.
const MAX_BYTES: usize = 32_000;
const VERSION: &str = "v1";

pub struct Seal(hmac::Key);

impl Seal {
    /// None without a model key or a pull request.
    pub fn new(model_key: Option<&SecretString>, request: &ReviewRequest) -> Option<Self> {
        let scope = format!("{}#{}", request.repository.to_ascii_lowercase(), request.pull_number?);
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, b"plori state").extract(model_key?.expose_secret().as_bytes());
        Some(Self(secret.expand(&[VERSION.as_bytes(), scope.as_bytes()], hmac::HMAC_SHA256).ok()?.into()))
    }

    /// Nothing is unpacked before the signature is checked.
    pub fn open(&self, text: &str) -> Option<SessionState> {
        let (payload, signature) = text.strip_prefix(VERSION)?.strip_prefix('.')?.split_once('.')?;
        hmac::verify(&self.0, payload.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&miniz_oxide::inflate::decompress_to_vec(&BASE64.decode(payload).ok()?).ok()?).ok()
    }

    /// At most `room` bytes. What does not fit is given up in the order that costs the next run least.
    pub fn close(&self, mut state: SessionState, room: usize) -> Option<String> {
        state.coverage.reviewed.clear();
        let mut savings = [drop_output, drop_files, drop_detail].into_iter();
        loop {
            let payload = BASE64.encode(miniz_oxide::deflate::compress_to_vec(&serde_json::to_vec(&state).ok()?, 6));
            let text = format!("{VERSION}.{payload}.{}", BASE64.encode(hmac::sign(&self.0, payload.as_bytes())));
            match savings.next() {
                _ if text.len() <= room.min(MAX_BYTES) => return Some(text),
                Some(save) => save(&mut state),
                None if state.findings.is_empty() => return None,
                None => {
                    state.findings.sort_by(|a, b| a.finding.rank().cmp(&b.finding.rank()));
                    state.findings.truncate(state.findings.len() * 4 / 5);
                }
            }
        }
    }
}

/// The judge may then look again at a finding whose reproducer fails as before.
fn drop_output(state: &mut SessionState) {
    for tracked in &mut state.findings {
        tracked.finding.excerpt.clear();
        for trial in tracked.finding.proof.iter_mut().flat_map(|proof| &mut proof.trials) {
            trial.output = clip_middle(&trial.output, 600).into_owned();
        }
    }
}

/// The next review is then a full one, which can also find again what is dropped after this.
fn drop_files(state: &mut SessionState) {
    let with_findings: Vec<_> = state.findings.iter().map(|tracked| &tracked.finding.path).collect();
    state.files.retain(|path, _| with_findings.contains(&path));
    state.coverage.skipped.truncate(20);
    state.instructions_digest.clear();
}

fn drop_detail(state: &mut SessionState) {
    for finding in state.findings.iter_mut().map(|tracked| &mut tracked.finding) {
        finding.body = clip(&finding.body, 500).into_owned();
        finding.proof.take_if(|proof| proof.repro.script().len() > 1000);
        if finding.suggestion.take_if(|suggestion| suggestion.len() > 1000).is_some() {
            finding.fix_verified = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use plori_testkit::mutation::single_edits;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_version_1_0_left_in_a_comment_opens() {
        let range = ReviewRequest::for_range(
            "Octo/shop".into(),
            "a".repeat(40).parse().unwrap(),
            "b".repeat(40).parse().unwrap(),
        );
        let seal = Seal::new(Some(&"a model key".into()), &ReviewRequest { pull_number: Some(7), ..range }).unwrap();
        let text = "v1.jYzBDYQwDAR78ZsKaOV0ikyyBIu7gOIAD5TeMQoFsK8djXZPmsDB6cTU0/Ay1NEfOcINrHi2/DK2laQlb77Ik\
                    tQFidBiB97MKD8o9We9awqSotHn25FfdmSOMEcZu+BAaEZnWdcGtV4.b2feuoiS4v+nfRs6Zb62vqzclAOuwk8Sgt2KVm4omh4";
        assert_eq!(seal.open(text).unwrap().head_sha.as_str(), "b".repeat(40));
    }

    #[test]
    fn no_altered_state_opens() {
        let seal = Seal(hmac::Key::new(hmac::HMAC_SHA256, b"a key"));
        let state: SessionState = serde_json::from_value(json!({
            "head_sha": "a".repeat(40), "merge_base_sha": "b".repeat(40), "instructions_digest": "c", "files": {},
            "findings": [], "coverage": {"reviewed": [], "skipped": []},
        }))
        .unwrap();
        let text = seal.close(state.clone(), MAX_BYTES).unwrap();
        assert_eq!(seal.open(&text), Some(state));
        for altered in single_edits(&text) {
            assert_eq!(seal.open(&altered), None, "{altered:?}");
        }
    }
}
