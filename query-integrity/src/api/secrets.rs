//! Keeps secrets out of all that is printed or saved, and names a variable in their place.
//!
//! They are kept for the whole process, since a server may echo one in a link, a row or an error.

use std::sync::{PoisonError, RwLock};

use super::params::letters;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::params::encode;

/// A shorter secret would match by chance all over the output. It is hidden only in the part of a
/// request that it came from, and only as a whole word.
const SHORTEST_IN_TEXT: usize = 5;

const SECRET_WORDS: [&str; 12] = [
    "token",
    "secret",
    "password",
    "passwd",
    "apikey",
    "accesskey",
    "privatekey",
    "authorization",
    "signature",
    "credential",
    "sessionid",
    "jwt",
];
const SECRET_NAMES: [&str; 7] = ["key", "auth", "sig", "pass", "pwd", "code", "session"];
const PLAIN_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "prefer"];

/// The longest come first.
static SECRETS: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

/// One way in which a secret may be written.
struct Secret {
    form: String,
    variable: String,
    part: Part,
}

/// A part of a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Url,
    Header,
    Body,
}

/// Whether a field of this name holds a secret.
pub(super) fn is_secret_field(name: &str) -> bool {
    let name = letters(name);
    SECRET_WORDS.iter().any(|word| name.ends_with(word)) || name.starts_with("password")
}

/// The same for a parameter that the user has given, which may have a vaguer name.
pub(super) fn is_secret_parameter(name: &str) -> bool {
    is_secret_field(name)
        || SECRET_NAMES.contains(&&*letters(name))
        || letters(name).ends_with("key")
}

/// Whether a parameter in a link from the server holds a secret. There, most names that end in
/// `token` are cursors.
pub(super) fn is_secret_in_a_link(name: &str) -> bool {
    let name = letters(name);
    match name.strip_suffix("token") {
        Some(kind) => ["access", "auth", "api", "private", "id", "session"].contains(&kind),
        None => is_secret_field(&name),
    }
}

pub(super) fn is_secret_header(name: &str) -> bool {
    !PLAIN_HEADERS.contains(&&*name.to_ascii_lowercase())
}

/// The variable that stands for a header or a parameter, such as `X_API_KEY`.
pub(super) fn variable_for(name: &str) -> String {
    let name = name.to_ascii_uppercase();
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    match name.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
        true => name,
        false => format!("API{name}"),
    }
}

pub(super) fn add(variable: &str, value: &str, part: Part) {
    let quoted = serde_json::Value::from(value).to_string();
    let mut forms = vec![
        value.to_owned(),
        encode(value),
        utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        quoted[1..quoted.len() - 1].to_owned(),
    ];
    // A server that echoes `Bearer abc` or `session=abc` may well leave out the first word.
    let words = value.split([' ', '=', ';']).skip(1);
    forms.extend((words.filter(|word| word.len() >= SHORTEST_IN_TEXT)).map(str::to_owned));
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for form in forms {
        if !form.is_empty()
            && secrets
                .iter()
                .all(|it| (&it.form, it.part) != (&form, part))
        {
            secrets.push(Secret {
                form,
                variable: variable.to_owned(),
                part,
            });
        }
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.form.len()));
}

/// Writes `text` out in pieces: what is plain, and the variable for each secret between.
fn rewrite(
    text: &str,
    within: Option<Part>,
    plain: impl Fn(&str) -> String,
    variable: impl Fn(&str) -> String,
) -> String {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    let is_a_word = |at: usize, form: &str| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + form.len()..].starts_with(char::is_alphanumeric)
    };
    let (mut written, mut start) = (String::new(), 0);
    for (at, _) in text.char_indices().filter(|_| !secrets.is_empty()) {
        let is_here = |Secret { form, part, .. }: &&Secret| {
            text[at..].starts_with(form)
                && (form.len() >= SHORTEST_IN_TEXT || within == Some(*part) && is_a_word(at, form))
        };
        if let Some(Secret {
            form,
            variable: name,
            ..
        }) = secrets.iter().find(is_here).filter(|_| at >= start)
        {
            written.extend((start < at).then(|| plain(&text[start..at])));
            written += &variable(name);
            start = at + form.len();
        }
    }
    written.extend((start < text.len() || start == 0).then(|| plain(&text[start..])));
    written
}

/// `text` with `${NAME}` for each secret.
pub(crate) fn hide(text: &str) -> String {
    rewrite(text, None, str::to_owned, |name| format!("${{{name}}}"))
}

/// Like `hide`, for a URL. It also hides the short secrets that came from a URL.
pub(super) fn hide_in_url(url: &str) -> String {
    rewrite(url, Some(Part::Url), str::to_owned, |name| {
        format!("${{{name}}}")
    })
}

/// One word for a shell, which reads each secret from its variable and takes all else as text.
pub(super) fn shell_word(text: &str, part: Part) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    rewrite(text, Some(part), quoted, |name| format!("\"${name}\""))
}

/// Puts in the value of each `${NAME}` from the environment. `write` is given the text so far and a
/// value, and says how that is written there.
pub(super) fn expand(
    template: &str,
    part: Part,
    write: impl Fn(&str, &str) -> String,
) -> Result<String, String> {
    let mut pieces = template.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_a_name = |(name, _): &(&str, &str)| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let (name, rest) = (piece.split_once('}').filter(is_a_name))
            .ok_or("`${` must be followed by the name of a variable and `}`")?;
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        let value = value.ok_or(format!("the environment variable {name} is not set"))?;
        add(name, &value, part);
        text = format!("{text}{}{rest}", write(&text, &value));
    }
    Ok(text)
}
