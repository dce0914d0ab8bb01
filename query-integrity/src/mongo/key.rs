//! The identity of a document.

use std::fmt;

use mongodb::bson::{Bson, Document, RawDocument};

use super::shell;
use super::whole::Whole;
use crate::engine::Equality;

/// Room for `{_id: ObjectId}`, so that a million common identities need no allocation each.
const INLINE: usize = 22;

/// The bytes of the fields that tell a document from the others, whatever their BSON type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Inline([u8; INLINE]),
    Heap(Box<[u8]>),
    /// A result of a generated statement, which has no identity but its contents.
    Whole(Box<Whole>),
}

impl Key {
    pub(super) fn new(fields: &RawDocument) -> Self {
        let (bytes, mut inline) = (fields.as_bytes(), [0; INLINE]);
        match inline.get_mut(..bytes.len()) {
            Some(start) => start.copy_from_slice(bytes),
            None => return Self::Heap(bytes.into()),
        }
        Self::Inline(inline)
    }

    pub(super) fn whole(document: Document, equality: Equality) -> Self {
        Self::Whole(Whole::new(document, equality).into())
    }

    pub(super) fn fields(&self) -> Document {
        let bytes = match self {
            Self::Inline(bytes) => &bytes[..],
            Self::Heap(bytes) => bytes,
            Self::Whole(whole) => return whole.document.clone(),
        };
        // A document starts with its length, so the padding is not read.
        Document::from_reader(bytes).unwrap_or_default()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.fields();
        match fields.values().collect::<Vec<_>>()[..] {
            [only] if !matches!(self, Self::Whole(_)) => f.write_str(&shell::value(only)),
            _ => f.write_str(&shell::document(&fields)),
        }
    }
}

/// A whole number of any BSON type but decimal.
pub(super) fn integer(value: &Bson) -> Option<i64> {
    match *value {
        Bson::Int32(number) => Some(number.into()),
        Bson::Int64(number) => Some(number),
        Bson::Double(number) if number.fract() == 0.0 && number.abs() <= 2f64.powi(53) => {
            Some(number as i64)
        }
        _ => None,
    }
}
