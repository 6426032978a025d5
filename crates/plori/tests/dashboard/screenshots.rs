//! Draws every page, in light, in dark and on a phone, for a person to look at.

use plori_testkit::github::Visibility;
use plori_testkit::model::ModelReply;
use serde_json::json;

use crate::support::{ASIDE, Chromium, NOTE, World, proven_finding};

const EVERY_PAGE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots");
const FOR_DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/images");

#[test]
#[ignore = "rewrites docs/images"]
fn draw_screenshots() {
    let world = World::scripted(
        |call| match call.turn() {
            _ if call.is_judge() => ModelReply::confirm(),
            _ if !call.prompt().contains("shipping rule") => ModelReply::review(json!([])),
            0 => ModelReply::text(ASIDE).and_call("find_symbol", json!({"name": "shipping"})),
            1 => ModelReply::call("run", json!({"command": "python3 -c 'import cart; print(cart.shipping(5000))'"}))
                .and_call("remember", json!({"note": NOTE})),
            _ => ModelReply::review(json!([proven_finding()])),
        },
        |service| service.env("PLORI_GHES_URLS", "https://github.example.com"),
    );
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let billing = world.github.create_repository("octo/billing", Visibility::Private);
    world.claimed(&billing);
    for title in ["Retry declined cards once", "Round tax for each line"] {
        world.review(&world.pull_in(&billing, title));
    }
    let run = world.review(&pull);
    let claim = world.claim_url(&world.github.create_repository("octo/website", Visibility::Public));
    owner.new_key("Laptop", "");
    owner.post(&run.at("members"), &[("login", "dev")]);
    let enterprise =
        owner.post("/enterprise", &[("server", "https://github.example.com"), ("repository", "platform/api")]);

    let mut browser = Chromium::start();
    let url =
        |path: &str| if path.starts_with('/') { format!("{}{path}", world.service.url()) } else { path.to_owned() };
    let draw = |browser: &mut Chromium, name: &str, path: &str| {
        browser.open(&url(path));
        for (look, colours, width) in [("light", "light", 1200), ("dark", "dark", 1200), ("phone", "light", 390)] {
            browser.look(colours, width, 800).act(json!([
                "screenshot",
                format!("{EVERY_PAGE}/{name}-{look}.png"),
                true
            ]));
        }
    };
    for (name, path) in
        [("landing", "/"), ("login", "/login"), ("claim", &claim), ("missing", "/no"), ("public", &run.page())]
    {
        draw(&mut browser, name, path);
    }
    browser.open(&world.service.admin(&["login-link", "--github-user", "octo"]));
    for (name, path) in [("home", "/"), ("session", &run.page()), ("runs", &format!("/agent/{}", run.agent))] {
        draw(&mut browser, name, path);
    }
    draw(&mut browser, "enterprise", enterprise.header("location"));
    for name in ["usage", "keys", "account"] {
        draw(&mut browser, name, &format!("/{name}"));
    }
    for name in ["memory", "members", "settings"] {
        draw(&mut browser, name, &run.at(name));
    }

    browser.look("light", 1200, 1000).open(&url(&run.page())).act(json!([
        "screenshot",
        format!("{FOR_DOCS}/session.png"),
        false
    ]));
    browser.look("dark", 1200, 640).open(&url("/")).act(json!([
        "screenshot",
        format!("{FOR_DOCS}/repositories.png"),
        false
    ]));
    println!("Every page is in {EVERY_PAGE}");
}
