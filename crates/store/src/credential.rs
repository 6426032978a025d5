//! Random bearer credentials, of which only hashes are stored.

use aws_lc_rs::{digest, rand};
use secrecy::SecretString;

pub const CAPABILITY_PREFIX: &str = "plori_ghr_";
pub const API_KEY_PREFIX: &str = "plori_sk_";

pub fn mint(prefix: &str) -> SecretString {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).expect("the system has a random source");
    format!("{prefix}{}", hex::encode(bytes)).into()
}

pub fn hash(credential: &str) -> Vec<u8> {
    digest::digest(&digest::SHA256, credential.as_bytes()).as_ref().to_vec()
}
