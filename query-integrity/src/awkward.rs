//! Strategies for the values that lists get wrong. Each draws from a few, so that a filter's value
//! is often one that the data has.
//!
//! ```
//! use proptest::collection::vec;
//! use query_integrity::{Endpoint, Relation, Result, Test, awkward};
//!
//! // The search takes `_` for any letter, as SQL's `LIKE` does.
//! let like = |name: &str, part: &str| name.contains(part) || part == "_" && !name.is_empty();
//! let result = Test::new("names", Relation::Model).seed(1).try_run(|| {
//!     Endpoint::on(Vec::new())
//!         .get(move |names: &mut Vec<String>, (), part: String| -> Result<Vec<_>> {
//!             Ok(names.iter().cloned().enumerate().filter(|(_, name)| like(name, &part)).collect())
//!         })
//!         .items(|page| page, |(id, _)| *id)
//!         .data(vec(awkward::text(), 0..9), |names, new| *names = new)
//!         .filter("contains", awkward::text(), |params, part| *params = part)
//!         .means(|(_, name), part| name.contains(&part))
//! });
//! assert!(result.unwrap_err().to_string().contains(r#"contains="_""#));
//! ```

use proptest::sample::select;
use proptest::strategy::Strategy;

/// Short texts that differ in letter case, accents or spaces, that mean something in `LIKE`, SQL, a
/// URL or a regular expression, or that look like a number or a null. The empty text is among them.
pub fn text() -> impl Strategy<Value = String> + Clone {
    const TEXTS: &[&str] = &[
        "a", "b", "ab", "A", "", " ", "a ", "a b", "_", "%", "a_b", "a%", "'", "\"", "\\", "a,b",
        "a+b", "a&b=c", "#", ".", "a*", "(", "-a", "0", "9", "10", "01", "null", "true", "é",
        "e\u{301}", "É", "ß", "İ", "中", "😀",
    ];
    select(TEXTS).prop_map(str::to_owned)
}

/// Zero and its neighbours, numbers whose order as text differs from their numeric order, and
/// numbers at the limits of `i32`, of the integers that `f64` holds exactly, and of `i64`.
pub fn integers() -> impl Strategy<Value = i64> + Clone {
    const INTEGERS: &[i64] = &[
        0,
        1,
        -1,
        2,
        9,
        10,
        -10,
        100,
        (1 << 31) - 1,
        1 << 31,
        -(1 << 31) - 1,
        1 << 53,
        (1 << 53) + 1,
        i64::MAX,
        i64::MIN,
    ];
    select(INTEGERS)
}

/// Finite floats: both zeros, whole ones, some that binary cannot hold exactly or that differ in
/// their last digit, and some that print with an exponent.
pub fn floats() -> impl Strategy<Value = f64> + Clone {
    const FLOATS: &[f64] = &[
        0.0,
        1.0,
        -1.0,
        -0.0,
        0.5,
        9.5,
        10.0,
        0.1,
        0.3,
        0.1 + 0.2,
        19.99,
        -2.5,
        1e-7,
        1e21,
        16_777_217.0,
    ];
    select(FLOATS)
}
