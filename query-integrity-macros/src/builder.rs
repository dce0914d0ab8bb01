//! Parses and validates the annotated function.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, ReturnType, Safety, Signature, Visibility};

/// The user's function. Its body stays unparsed, so that an editor can complete half-written code in it.
pub(crate) struct Builder {
    /// The attributes that stay on the function.
    pub(crate) own: Vec<Attribute>,
    /// `#[ignore]` and `#[should_panic]`, which move to each test.
    pub(crate) for_tests: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) body: TokenStream,
}

impl Parse for Builder {
    fn parse(input: ParseStream) -> Result<Self> {
        let is_for_tests = |attribute: &Attribute| {
            ["ignore", "should_panic"]
                .iter()
                .any(|name| attribute.path().is_ident(name))
        };
        let (for_tests, own) = input
            .call(Attribute::parse_outer)?
            .into_iter()
            .partition(is_for_tests);
        Ok(Self {
            own,
            for_tests,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
        })
    }
}

impl Builder {
    pub(crate) fn parse(item: TokenStream) -> Result<Self> {
        let builder: Self = syn::parse2(item).map_err(|error| {
            Error::new(
                error.span(),
                "`#[metamorphic]` goes on a function that returns a subject",
            )
        })?;
        builder.validate()?;
        Ok(builder)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.for_tests
            .iter()
            .any(|attribute| attribute.path().is_ident(name))
    }

    fn validate(&self) -> Result<()> {
        let signature = &self.signature;
        if let Some(test) = self.own.iter().find(|attribute| is_test(attribute)) {
            Err(Error::new_spanned(
                test,
                "remove this attribute: `#[metamorphic]` makes the tests, and runs an `async fn` itself",
            ))
        } else if !signature.inputs.is_empty() {
            Err(Error::new_spanned(
                &signature.inputs,
                "a query builder takes no arguments: do the set-up in its body",
            ))
        } else if !signature.generics.params.is_empty() {
            Err(Error::new_spanned(
                &signature.generics,
                "a query builder cannot be generic: call a generic function from its body",
            ))
        } else if let Safety::Unsafe(word) = &signature.safety {
            Err(Error::new_spanned(
                word,
                "a query builder cannot be `unsafe`",
            ))
        } else if matches!(signature.output, ReturnType::Default) {
            Err(Error::new(
                signature.ident.span(),
                "a query builder returns its subject: add `-> impl Subject`",
            ))
        } else {
            Ok(())
        }
    }
}

/// `#[test]`, `#[tokio::test]` and the like.
pub(crate) fn is_test(attribute: &Attribute) -> bool {
    attribute
        .path()
        .segments
        .last()
        .is_some_and(|segment| segment.ident == "test")
}
