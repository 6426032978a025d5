//! From running `plori serve` until `/readyz` says 200.

use plori_testkit::model::ScriptedModel;

use crate::Options;
use crate::samples::{medians, time};
use crate::stage::service;
use crate::table::Row;

pub fn measure(options: &Options) -> Vec<Row> {
    let model = ScriptedModel::clean();
    let [first, again, external] = medians((0..3).map(|_| {
        let mut started = None;
        let first = time(|| started = Some(service(options).model(&model).start()));
        let mut own = started.unwrap();
        own.stop();
        let again = time(|| own.restart());
        let replica = plori_testkit::service::Service::builder(&options.plori).model(&model);
        let replica = replica.env("PLORI_DATABASE_URL", own.database_url());
        [first, again, time(|| replica.start())]
    }));
    vec![
        Row::new("Service start: the first, which makes its Postgres", first),
        Row::new("Service start: again", again),
        Row::new("Service start: on a running Postgres", external),
    ]
}
