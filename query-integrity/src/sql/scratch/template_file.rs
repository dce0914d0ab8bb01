//! Reads files of templates: the dialects' own, and one that an engine's author adds.
//!
//! Terms refer to their templates for as long as the program runs, so those are never freed.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::notation::{Piece, alternatives, is_closed, pieces};
use super::template::{PLACES, Place, TAGS, TYPES, Tag, Template, Type};
use crate::engine::Feature;
use crate::sql::Dialect;

const HEAVIEST: usize = 10_000;

/// What some files say, one after the other.
#[derive(Clone)]
pub(crate) struct Templates {
    dialect: Dialect,
    pub(super) all: Vec<&'static Template>,
    /// Every feature that the files name.
    pub(super) vocabulary: Vec<Feature>,
}

/// What the lines under a heading are.
#[derive(Clone, Copy)]
enum Section {
    Features,
    Without,
    Templates(Place, Type),
}

impl Templates {
    /// The dialect's own.
    pub(super) fn of(dialect: Dialect) -> &'static Self {
        static OWN: [OnceLock<Templates>; Dialect::ALL.len()] = [const { OnceLock::new() }; _];
        OWN[dialect as usize].get_or_init(|| {
            let none = Self {
                dialect,
                all: Vec::new(),
                vocabulary: Vec::new(),
            };
            dialect
                .templates()
                .into_iter()
                .try_fold(none, Self::and)
                .expect("our own files are right")
        })
    }

    /// The dialect's own, and those of `file`. An error names the line.
    pub(crate) fn with(dialect: Dialect, file: &str) -> Result<&'static Self, String> {
        // An engine is opened anew after each crash.
        static READ: Mutex<BTreeMap<(usize, &str), &Templates>> = Mutex::new(BTreeMap::new());
        let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = read
            .iter()
            .find(|(key, _)| **key == (dialect as usize, file))
        {
            return Ok(known);
        }
        let file: &'static str = file.to_owned().leak();
        let templates = Box::leak(Box::new(Self::of(dialect).clone().and(file)?));
        read.insert((dialect as usize, file), templates);
        Ok(templates)
    }

    fn and(mut self, file: &'static str) -> Result<Self, String> {
        let lines = (1..).zip(file.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut lines = lines
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .peekable();
        let mut section = None;
        while let Some((number, line)) = lines.next() {
            let rewrite = lines.next_if(|(_, next)| next.starts_with("=="));
            let read = match (line.strip_prefix('['), section, rewrite) {
                (None, Some(Section::Templates(place, ty)), _) if !line.starts_with("==") => self
                    .add(
                        place,
                        ty,
                        line,
                        rewrite.map_or("", |(_, line)| line[2..].trim()),
                    ),
                _ if rewrite.is_some() || line.starts_with("==") => {
                    Err("a rewrite must follow a template".to_owned())
                }
                (Some(heading), ..) => Section::named(heading).map(|new| section = Some(new)),
                (_, Some(Section::Features), _) => self.describe(line),
                (_, Some(_), _) => {
                    self.all.retain(|template| !template.text.contains(line));
                    Ok(())
                }
                (_, None, _) => {
                    Err("a heading such as `[expression text]` must come first".to_owned())
                }
            };
            read.map_err(|mistake| match rewrite {
                Some((next, _)) => format!("line {number} or {next}: {mistake}"),
                None => format!("line {number}: {mistake}"),
            })?;
        }
        for (at, feature) in self.vocabulary.iter_mut().enumerate() {
            feature.is_optional = self
                .all
                .iter()
                .any(|template| template.feature_places.contains(&at));
        }
        Ok(self)
    }

    /// The place of a feature in the vocabulary, to which it is added if it is new.
    fn place_of(&mut self, name: &'static str) -> usize {
        let known = self
            .vocabulary
            .iter()
            .position(|feature| feature.name == name);
        known.unwrap_or_else(|| {
            self.vocabulary.push(Feature::new(name));
            self.vocabulary.len() - 1
        })
    }

    fn describe(&mut self, line: &'static str) -> Result<(), String> {
        const FORM: &str = "write `feature | #Incidental` or `feature | = other`";
        let (name, note) = line.split_once('|').ok_or(FORM)?;
        let (at, note) = (self.place_of(name.trim()), note.trim());
        let feature = &mut self.vocabulary[at];
        feature.is_incidental = note == "#Incidental";
        feature.alias = note.strip_prefix('=').map(str::trim);
        match note.is_empty() || feature.is_incidental || feature.alias.is_some() {
            true => Ok(()),
            false => Err(FORM.to_owned()),
        }
    }

    /// Adds a template for each of a line's alternatives.
    fn add(
        &mut self,
        place: Place,
        ty: Type,
        line: &'static str,
        rewrite: &str,
    ) -> Result<(), String> {
        let [features, weight, mut text] = Vec::from_iter(line.splitn(3, '|').map(str::trim))[..]
        else {
            return Err("write `feature | weight | text`".to_owned());
        };
        let mut tags = Vec::new();
        while let Some((rest, word)) = text.rsplit_once(" #")
            && word.chars().all(char::is_alphabetic)
        {
            tags.push(named("tag", &TAGS, word)?);
            text = rest.trim_end();
        }
        let weight = (weight
            .parse()
            .ok()
            .filter(|weight| (1..=HEAVIEST).contains(weight)))
        .ok_or_else(|| format!("the weight `{weight}` is not a number from 1 to {HEAVIEST}"))?;
        let features = Vec::from_iter(
            features
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty()),
        );
        let feature_places = Vec::from_iter(features.iter().map(|name| self.place_of(name)));

        let texts = alternatives(text, rewrite)?;
        let weight = weight * 1000 / texts.len();
        let mut templates: Vec<Template> = Vec::new();
        for (text, rewrite) in texts {
            if let Some(twin) = templates.iter_mut().find(|twin| twin.text == text) {
                twin.weight += weight;
                continue;
            }
            let mut holes = Vec::new();
            let first_words = text.split([' ', ';']).take_while(|word| !word.is_empty());
            let template = Template {
                place,
                ty,
                feature: features.first().copied().unwrap_or_default(),
                features: features.clone(),
                feature_places: feature_places.clone(),
                undo: match place {
                    Place::Setting | Place::Statistics => {
                        (self.dialect.profile().undo)(&Vec::from_iter(first_words))
                    }
                    _ => Vec::new(),
                },
                pieces: pieces(&text, &mut holes)?,
                rewrite: match rewrite.is_empty() {
                    true => Vec::new(),
                    false => pieces(&rewrite, &mut holes)?,
                },
                holes,
                is_closed: is_closed(&text),
                text,
                tags: tags.clone(),
                weight,
                dialect: self.dialect,
            };
            check(&template)?;
            templates.push(template);
        }
        self.all.extend(&*templates.leak());
        Ok(())
    }
}

impl Section {
    /// `heading` is what follows the opening bracket.
    fn named(heading: &str) -> Result<Self, String> {
        let words = heading
            .strip_suffix(']')
            .ok_or("a heading must end with `]`")?
            .to_lowercase();
        Ok(match Vec::from_iter(words.split_whitespace())[..] {
            ["features"] => Self::Features,
            ["without"] => Self::Without,
            [place] => Self::Templates(named("place", &PLACES, place)?, Type::Any),
            [place, ty] => {
                Self::Templates(named("place", &PLACES, place)?, named("type", &TYPES, ty)?)
            }
            _ => return Err("a heading has a place, and perhaps a type".to_owned()),
        })
    }
}

fn named<T: Copy + Debug>(kind: &str, all: &[T], word: &str) -> Result<T, String> {
    let names = Vec::from_iter(all.iter().map(|item| format!("{item:?}")));
    let at = names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(word));
    at.map(|at| all[at]).ok_or_else(|| {
        format!(
            "there is no {kind} `{word}`; there are {}",
            names.join(", ")
        )
    })
}

/// Makes sure that the generator can fill the template, and take it back.
fn check(template: &Template) -> Result<(), String> {
    let place = template.place;
    let is_unknown = |piece: &&Piece| matches!(piece, Piece::Slot(slot) if !place.slots().contains(&slot.as_str()));
    let mistake = if let Some(hole) = template.holes.iter().find(|hole| !place.fills(**hole)) {
        format!("there is no hole `${hole}` under this heading")
    } else if let Some(Piece::Slot(slot)) = template
        .pieces
        .iter()
        .chain(&template.rewrite)
        .find(is_unknown)
    {
        format!("there is no slot `@{slot}` under this heading")
    } else if place == Place::Expression
        && template.holes.contains(&'f')
        && !template.is(Tag::Subquery)
    {
        "an expression with `$f` needs the tag `#Subquery`".to_owned()
    } else if place == Place::Setting && template.undo.is_empty() {
        "it is not known how to take this setting back".to_owned()
    } else if template.text.is_empty() && place != Place::Type {
        "the text is empty".to_owned()
    } else {
        return Ok(());
    };
    Err(mistake)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_names_its_line() {
        for (lines, mistake) in [
            ("f | 1 | f($t)", "line 1: a heading such as"),
            (
                "[expresion]",
                "line 1: there is no place `expresion`; there are Expression,",
            ),
            ("[expression\n", "must end with `]`"),
            (
                "[expression]\n\n# f\nf($t)",
                "line 4: write `feature | weight | text`",
            ),
            ("[expression]\nf | 0 | f($t)", "the weight `0`"),
            ("[expression]\nf | 1 |", "the text is empty"),
            ("[expression]\nf | 1 | f($t) #Fast", "no tag `Fast`"),
            ("[expression]\nf | 1 | {f|g($t)", "a brace is not closed"),
            ("[expression]\nf | 1 | f($text)", "`$text` is no hole"),
            ("[expression]\nf | 1 | f($Q)", "no hole `$Q`"),
            ("[expression]\nf | 1 | f($t, $2)", "`$2` is no hole"),
            ("[expression]\nf | 1 | f($0)", "`$0` is no hole"),
            ("[expression]\nf | 1 | f($l)", "no hole `$l`"),
            ("[expression]\nf | 1 | f(@table)", "no slot `@table`"),
            ("[expression]\nf | 1 | (SELECT 1 FROM $f)", "needs the tag"),
            (
                "[expression]\nf | 1 | {f|g}($t)\n== {f|g|h}($1)",
                "line 2 or 3: the groups",
            ),
            ("[expression]\n== f($1)", "must follow a template"),
            ("[value int]\nf | 1 | $i", "no hole `$i`"),
            ("[setting]\nf | 1 | VACUUM", "take this setting back"),
            ("[features]\nf | odd", "write `feature | #Incidental`"),
        ] {
            let said = Templates::with(Dialect::Sqlite, lines).err().expect(lines);
            assert!(said.contains(mistake), "{lines}: {said}");
        }
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let added = |file: &str| {
            let all = &Templates::with(Dialect::Postgres, file).unwrap().all;
            let own = all.iter().filter(|template| template.feature == "f");
            Vec::from_iter(
                own.map(|template| (template.text.clone(), template.ty, template.tags.clone())),
            )
        };
        let clean = added("[expression text]\nf | 2 | {f|g}($j #> 'é') #Subquery");
        let saved = "\u{feff}  # mine\r\n \t\r\n[ Expression  TEXT ] \r\n\r\n\tf|2|{f|g}($j #> 'é')  #subquery \r\n";
        assert_eq!((clean.len(), added(saved)), (2, clean));
    }
}
