//! The searches under which a text index must find a document.

use mongodb::bson::{Bson, Document, doc};

/// How many of a document's words are searched for. The longest are the least likely to be stop words.
const MOST_WORDS: usize = 4;
const LONGEST_WORD: usize = 40;

/// `options` are those of the index, and `leaves` the document's values with their paths. Beside
/// `$text`, each filter says that the word is there, which a scan can confirm.
pub(super) fn filters(options: &Document, leaves: &[(String, &Bson)]) -> Vec<Document> {
    let field = options.get_str("language_override").unwrap_or("language");
    let is_indexed = |path: &str| {
        let weights = options.get_document("weights");
        weights.is_ok_and(|weights| weights.contains_key(path) || weights.contains_key("$**"))
    };
    // A part of a document may have a language of its own.
    let nested = format!(".{field}");
    if leaves.iter().any(|(path, _)| path.ends_with(&nested)) {
        return Vec::new();
    }
    let language = leaves.iter().find(|(path, _)| path == field);
    let language = language.map(|(_, language)| *language);

    let mut words = Vec::new();
    for (path, value) in leaves
        .iter()
        .filter(|(path, _)| path != field && is_indexed(path))
    {
        // A search gives these signs a meaning.
        let is_plain =
            |word: &&str| word.len() <= LONGEST_WORD && !word.contains(['-', '"', '\\', '\0']);
        let text = value.as_str().unwrap_or_default();
        words.extend(
            text.split_ascii_whitespace()
                .filter(is_plain)
                .map(|word| (path, word)),
        );
    }
    words.sort_by_key(|&(_, word)| (std::cmp::Reverse(word.len()), word));
    words.dedup();
    let filter = |(path, word): (&String, &str)| {
        let mut search = doc! { "$search": word };
        search.extend(language.map(|language| ("$language".to_owned(), language.clone())));
        doc! {
            "$text": search,
            path: { "$regex": format!("(^|\\s)\\Q{word}\\E(\\s|$)") },
            field: { "$eq": language.cloned().unwrap_or(Bson::Null) },
        }
    };
    words.into_iter().take(MOST_WORDS).map(filter).collect()
}

/// Whether the plan of a search shows that it has only stop words, which no index holds.
pub(super) fn has_no_terms(explained: &Bson) -> bool {
    let parts = crate::mongo::condition::descendants(explained).into_iter();
    let mut searches =
        parts.filter_map(|part| part.as_document()?.get_document("parsedTextQuery").ok());
    searches.all(|search| search.get_array("terms").map_or(true, Vec::is_empty))
}
