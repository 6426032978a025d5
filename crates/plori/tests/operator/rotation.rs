use plori_testkit::api::Api;
use plori_testkit::github::{GitHub, Visibility};
use plori_testkit::service::Service;

use crate::{new_key, run, service, status_with_key};

const OLD: &str = "the secret before the rotation";
const NEW: &str = "the secret after the rotation";

fn claim_link(service: &Service, github: &GitHub, repository: &str) -> String {
    let token = github.create_repository(repository, Visibility::Private).oidc_token();
    Api::new(service.url()).exchange(&token, None).text("claim_url").into()
}

#[test]
fn old_links_work_until_the_previous_secret_is_dropped_and_keys_throughout() {
    let github = GitHub::start();
    let mut service = service().github(&github).role("api").env("PLORI_SECRET", OLD).start();
    let key = new_key(&service);
    let [used_in_time, used_too_late] = ["octo/a", "octo/b"].map(|name| claim_link(&service, &github, name));
    let claim = |service: &Service, link: &str| run(service.command().args(["admin", "claim", link]));

    service.set_env("PLORI_SECRET", NEW);
    service.set_env("PLORI_SECRET_PREVIOUS", format!("an even older secret, {OLD}"));
    service.restart();
    claim(&service, &used_in_time).expect(0, &["octo/a"]);
    let made_meanwhile = claim_link(&service, &github, "octo/c");

    service.set_env("PLORI_SECRET_PREVIOUS", "");
    service.restart();
    claim(&service, &used_too_late).expect(2, &["link"]);
    claim(&service, &made_meanwhile).expect(0, &["octo/c"]);
    assert_eq!(status_with_key(&service, &key), 200);
}
