//! Parses and validates the attribute's arguments.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{
    Error, Expr, ExprLit, Ident, Lit, LitStr, Path, RangeLimits, Result, Token, parenthesized,
    parse_quote,
};

/// Each relation's word, and its variant in the runtime.
const RELATIONS: [(&str, &str); 18] = [
    ("not", "Not"),
    ("subset", "Subset"),
    ("equal", "Equal"),
    ("partition", "Partition"),
    ("algebra", "Algebra"),
    ("routes", "Routes"),
    ("count", "Count"),
    ("indexes", "Indexes"),
    ("model", "Model"),
    ("order", "Order"),
    ("pages", "Pages"),
    ("totals", "Totals"),
    ("shapes", "Shapes"),
    ("fresh", "Fresh"),
    ("values", "Values"),
    ("groups", "Groups"),
    ("writes", "Writes"),
    ("serial", "Serial"),
];
const DEFAULT_RELATIONS: usize = 3;
const OPTIONS: &str = "`rules(..)`, `cases = N`, `time = \"30s\"`, `timeout = \"5m\"`, `leaves = 1..=5`, `name = ..` and `crate = ..`";

/// One test to generate.
pub(crate) struct Test {
    /// The word as the user wrote it, so that an editor puts its Run button there.
    pub(crate) name: Ident,
    /// The variant of a built-in relation, or `None` for a rule.
    pub(crate) variant: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) tests: Vec<Test>,
    /// The attribute lists no relation and no rule.
    pub(crate) is_bare: bool,
    pub(crate) cases: Option<Expr>,
    pub(crate) leaves: Option<Expr>,
    /// In milliseconds.
    pub(crate) time: Option<u64>,
    pub(crate) timeout: Option<u64>,
    pub(crate) name: Option<Ident>,
    pub(crate) runtime: Option<Path>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Options::default();
        while !input.is_empty() {
            options.parse_one(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        options.is_bare = options.tests.is_empty();
        if options.is_bare {
            let test = |&(word, variant)| Test {
                name: Ident::new(word, Span::call_site()),
                variant: Some(variant),
            };
            options.tests = RELATIONS[..DEFAULT_RELATIONS].iter().map(test).collect();
        }
        Ok(options)
    }
}

impl Options {
    fn parse_one(&mut self, input: ParseStream) -> Result<()> {
        let word = input
            .call(Ident::parse_any)
            .map_err(|error| unknown(error.span(), "expected a relation or an option"))?;
        match word.to_string().as_str() {
            "cases" => set(&mut self.cases, &word, input, "500", cases),
            "leaves" => set(&mut self.leaves, &word, input, "1..=5", leaves),
            "time" => set(&mut self.time, &word, input, "\"30s\"", duration),
            "timeout" => set(&mut self.timeout, &word, input, "\"5m\"", duration),
            "name" => set(&mut self.name, &word, input, "search_tests", bare_or_quoted),
            "crate" => set(
                &mut self.runtime,
                &word,
                input,
                "renamed_crate",
                bare_or_quoted,
            ),
            "rules" => self.parse_rules(&word, input),
            other => match RELATIONS.iter().find(|(relation, _)| *relation == other) {
                Some((_, variant)) => self.add(word, Some(variant)),
                None if input.peek(Token![=]) => Err(Error::new(
                    word.span(),
                    format!("unknown option `{other}`; the options are {OPTIONS}"),
                )),
                None => Err(unknown(word.span(), &format!("unknown relation `{other}`"))),
            },
        }
    }

    fn parse_rules(&mut self, word: &Ident, input: ParseStream) -> Result<()> {
        let usage = || {
            Error::new(
                word.span(),
                "list the rules by name, as in `rules(ignores_case)`",
            )
        };
        if !input.peek(syn::token::Paren) {
            return Err(usage());
        }
        let list;
        parenthesized!(list in input);
        let names = list.parse_terminated(bare_or_quoted::<Ident>, Token![,])?;
        if names.is_empty() {
            return Err(usage());
        }
        names.into_iter().try_for_each(|name| self.add(name, None))
    }

    fn add(&mut self, name: Ident, variant: Option<&'static str>) -> Result<()> {
        if self.tests.iter().any(|test| test.name == name) {
            return Err(Error::new(
                name.span(),
                format!("`{name}` is listed twice, and two tests cannot share a name"),
            ));
        }
        self.tests.push(Test { name, variant });
        Ok(())
    }
}

fn unknown(span: Span, problem: &str) -> Error {
    let relations = RELATIONS.map(|(word, _)| format!("`{word}`")).join(", ");
    Error::new(
        span,
        format!("{problem}; the relations are {relations}, and your own go in `rules(..)`"),
    )
}

fn set<T>(
    slot: &mut Option<T>,
    word: &Ident,
    input: ParseStream,
    example: &str,
    value: fn(ParseStream) -> Result<T>,
) -> Result<()> {
    if slot.is_some() {
        return Err(Error::new(word.span(), format!("`{word}` is given twice")));
    }
    input.parse::<Token![=]>().map_err(|_| {
        Error::new(
            word.span(),
            format!("`{word}` needs a value, as in `{word} = {example}`"),
        )
    })?;
    *slot = Some(value(input)?);
    Ok(())
}

/// Other attributes want such values in quotes, so people write both.
fn bare_or_quoted<T: Parse>(input: ParseStream) -> Result<T> {
    if input.peek(LitStr) {
        input.parse::<LitStr>()?.parse()
    } else {
        input.parse()
    }
}

fn cases(input: ParseStream) -> Result<Expr> {
    let cases = input.parse()?;
    if matches!(cases, Expr::Lit(_)) && !matches!(number(&cases), Some(1..)) {
        return Err(Error::new_spanned(
            cases,
            "`cases` must be a whole number, and at least 1",
        ));
    }
    Ok(cases)
}

fn duration(input: ParseStream) -> Result<u64> {
    let mistake = |span| {
        Error::new(
            span,
            "expected a duration in quotes, such as \"30s\" or \"5m\"",
        )
    };
    let text: LitStr = input.parse().map_err(|error| mistake(error.span()))?;
    let time = humantime::parse_duration(&text.value()).ok();
    let millis = time.and_then(|time| u64::try_from(time.as_millis()).ok());
    millis
        .filter(|millis| *millis > 0)
        .ok_or_else(|| mistake(text.span()))
}

fn leaves(input: ParseStream) -> Result<Expr> {
    let leaves: Expr = input.parse()?;
    // Constants are checked when the test runs.
    let is_valid = match &leaves {
        Expr::Lit(_) => matches!(number(&leaves), Some(1..)),
        Expr::Range(range) => {
            let low = range.start.as_deref().and_then(number).unwrap_or(1);
            let is_closed = matches!(range.limits, RangeLimits::Closed(_));
            let has_room = |high| if is_closed { low <= high } else { low < high };
            low > 0
                && range
                    .end
                    .as_deref()
                    .is_some_and(|end| number(end).is_none_or(has_room))
        }
        _ => true,
    };
    match leaves {
        _ if !is_valid => Err(Error::new_spanned(
            leaves,
            "`leaves` must be a range of numbers from 1 up, as in `leaves = 1..=5`",
        )),
        Expr::Lit(exactly) => Ok(parse_quote!(#exactly..=#exactly)),
        leaves => Ok(leaves),
    }
}

fn number(expr: &Expr) -> Option<u64> {
    let Expr::Lit(ExprLit {
        lit: Lit::Int(number),
        ..
    }) = expr
    else {
        return None;
    };
    number.base10_parse().ok()
}
