//! The `#[metamorphic]` attribute. Use it through the `query-integrity` crate.

mod builder;
mod expand;
mod options;

use proc_macro::TokenStream;

/// Turns a query builder into one test per relation: `search::not`, `search::subset` and so on.
///
/// The function takes no arguments and returns `impl Subject` or a `Result` of one. It may be
/// `async`, and runs once per test. `#[ignore]`, `#[should_panic]` and `#[cfg]` on it reach every test.
///
/// | argument | meaning |
/// |---|---|
/// | `not`, `subset`, `equal`, `partition`, `algebra`, `routes`, `count` | the relations to test; if it lists nothing to test, the first three |
/// | `model`, `order`, `pages`, `totals`, `shapes` | the relations of an `Endpoint` |
/// | `fresh` | reads change nothing; for any subject with `.data` |
/// | `indexes` | each index agrees with its table; for `Sql::sample` and `Mongo::sample` |
/// | `values`, `groups`, `order`, `writes` | the relations of whole statements; for `Sql::scratch` and `Mongo::scratch` |
/// | `serial` | operations at once act as in some order; for `Operations` |
/// | `rules(a, b)` | the subject's own rules to test |
/// | `cases = 256` | how many cases each test runs |
/// | `leaves = 1..=5` | how many conditions a generated expression has |
/// | `time = "30s"` | ends each test after this long, even if it has not run all its cases |
/// | `timeout = "5m"` | how long one call of your closures may take; a minute by default |
/// | `name = other` | the name of the tests' module, where the function's name is taken by a module or crate |
/// | `crate = path` | where `query_integrity` is, if the dependency was renamed |
#[proc_macro_attribute]
pub fn metamorphic(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let parsed = builder::Builder::parse(item.clone())
        .and_then(|builder| Ok((builder, syn::parse(arguments)?)));
    match parsed {
        Ok((builder, options)) => expand::tests(&builder, &options),
        Err(error) => expand::fallback(item, &error),
    }
    .into()
}
