//! Real servers, at the URLs that `.ci/apis` names.

use super::api;
use crate::variable;

#[test]
#[ignore = "needs DRF_URL"]
fn real_server_django_rest_framework() {
    let url = variable("DRF_URL");
    api(&[&format!("{url}/stock/")]).expect(0, &["price__gte (>=)", "and any two"]);
    api(&[&format!("{url}/books/")]).expect(
        1,
        &[
            "year: a row of `A` is missing from `A in pages`",
            "paging backwards gives other pages",
        ],
    );
}

#[test]
#[ignore = "needs DATASETTE_URL"]
fn real_server_datasette() {
    let url = format!("{}/shop/books.json", variable("DATASETTE_URL"));
    api(&[&url]).expect(
        1,
        &[
            "shape _col: a query ended in an error",
            "facet tags__arraycontains: ",
            " on page 2",
        ],
    );
}
