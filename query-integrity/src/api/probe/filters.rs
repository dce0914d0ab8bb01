//! Finds the filters whose names follow from a field's: as parameters, and in a filter language.

use std::collections::HashMap;

use super::conventions::{
    self, EQUALITIES, EQUALITY, FAMILIES, HANDWRITTEN_FAMILIES, HAS_AN_ELEMENT, LANGUAGES,
    OPERATORS, Operator,
};
use super::fields::{Field, Kind};
use super::fit::{Judged, Stated};
use super::{Pairs, Prober, UNKNOWN};
use crate::api::description::{Filter, Language, connect};
use crate::api::list::Page;
use crate::api::meaning::Means::{self, *};
use crate::api::params::{fill, text};
use crate::subject::Fault;

/// An operator does much the same on each field, so a few of each kind are enough.
const FIELDS_PER_OPERATOR: usize = 3;
const FIELDS_FOR_EQUALITY: usize = 12;
/// How many fields are tried, one request each, before a word counts as unknown to the server.
const FIELDS_TO_FIND_A_WORD: usize = 2;
const FILTERS_TRIED_WITH_A_LIST: usize = 4;
/// The operator words that a family is first tried with, each with its index in `OPERATORS`.
const PILOTS: [(&str, usize); 5] = [
    ("gt", 0),
    ("gte", 1),
    ("greaterThan", 0),
    ("greater_than", 0),
    ("eq", 2),
];

struct Guess {
    filter: Filter,
    field: Field,
    operator: &'static Operator,
    word: &'static str,
    pairs: Pairs,
}

impl Prober<'_> {
    pub(super) fn find_filters(&mut self) -> Result<(), Fault> {
        for (at, spelling) in EQUALITIES.iter().enumerate() {
            let mut guesses = self.guesses(spelling, &EQUALITY, EQUALITY.words);
            if at > 0
                && !self.ignores_unknown
                && !self.any_narrows(&guesses[..guesses.len().min(FIELDS_PER_OPERATOR)])?
            {
                continue;
            }
            guesses.retain(|guess| !self.is_taken(&guess.filter));
            self.adopt(guesses, self.ignores_unknown, FIELDS_FOR_EQUALITY)?;
        }
        let has_equalities = self
            .list
            .description
            .filters
            .iter()
            .any(|filter| filter.means.is_some());
        let mut has_a_family = false;
        for (at, family) in FAMILIES.iter().enumerate() {
            let is_handwritten = at < HANDWRITTEN_FAMILIES;
            // If `{f}=` is already a filter for equality, `{f}=gt.1` would only be a malformed
            // value for it.
            if !is_handwritten && (has_a_family || has_equalities && family.starts_with("{f}=")) {
                continue;
            }
            let before = self.list.description.filters.len();
            self.find_family(family, is_handwritten)?;
            has_a_family |= self.list.description.filters[before..]
                .iter()
                .any(|it| it.means.is_some_and(Means::is_a_bound));
        }
        if !has_a_family {
            self.find_language()?;
        }
        Ok(())
    }

    /// Whether the description uses the parameter for something else.
    pub(super) fn is_taken(&self, filter: &Filter) -> bool {
        let (description, Some(name)) = (&self.list.description, &filter.name) else {
            return false;
        };
        let paging = &description.paging;
        let mut sorts = description
            .sorts
            .iter()
            .flat_map(|sort| [&sort.up, &sort.down])
            .flatten();
        [&paging.size, &paging.offset, &paging.page, &paging.cursor, &paging.previous_cursor].iter().any(|it| it.as_ref() == Some(name))
            || sorts.any(|pairs| pairs.contains_key(name))
            || description.language.iter().any(|it| it.name == *name)
            || description.filter_called(&filter.title()).is_some()
            // A parameter in the user's URL selects the list, so it must not be changed.
            || self.list.client.base.query_pairs().any(|(own, _)| own == *name)
    }

    /// The fields in the order to try them: first those that the server is known to filter by, and
    /// alternating between kinds.
    fn fields_in_turn(&self) -> Vec<Field> {
        let mut seen = HashMap::<Kind, usize>::new();
        let turn = |field: &Field| {
            let earlier = seen.entry(field.kind).or_default();
            *earlier += 1;
            ((!self.filters_by(field), *earlier), field.clone())
        };
        let mut fields = Vec::from_iter(self.fields.iter().map(turn));
        fields.sort_by_key(|(turn, _)| *turn);
        fields.into_iter().map(|(_, field)| field).collect()
    }

    fn filters_by(&self, field: &Field) -> bool {
        let mut filters = self.list.description.filters.iter();
        filters.any(|filter| filter.means.is_some() && filter.field.as_ref() == Some(&field.place))
    }

    fn guess(
        &self,
        mut filter: Filter,
        field: &Field,
        operator: &'static Operator,
        word: &'static str,
    ) -> Option<Guess> {
        (filter.field, filter.means) = (Some(field.place.clone()), Some(operator.means[0]));
        filter.any_case = operator.any_case;
        let pairs = self
            .list
            .filter_pairs(&filter, &self.telling_value(&filter)?);
        Some(Guess {
            filter,
            field: field.clone(),
            operator,
            word,
            pairs,
        })
    }

    fn guesses(
        &self,
        spelling: &str,
        operator: &'static Operator,
        words: &[&'static str],
    ) -> Vec<Guess> {
        let capital = |word: &str| {
            String::from_iter(
                word.chars()
                    .take(1)
                    .flat_map(char::to_uppercase)
                    .chain(word.chars().skip(1)),
            )
        };
        let mut guesses = Vec::new();
        for field in self.fields_in_turn() {
            let is_for_lists = operator.words == HAS_AN_ELEMENT.words;
            let suits = match field.kind {
                Kind::List => is_for_lists || operator.words == EQUALITY.words,
                Kind::Flag => operator.means[0].is_about_nulls() || !operator.takes_a_list,
                _ => true,
            };
            if !suits
                || !field.suits(operator.means[0])
                || is_for_lists && field.kind != Kind::List
                || operator.any_case && field.kind != Kind::Text
            {
                continue;
            }
            let stem = field.stem().filter(|_| operator.means[0].is_a_bound());
            for name in field.names().into_iter().chain(stem) {
                for &word in words {
                    let spelt = (spelling
                        .replace("{f}", &name)
                        .replace("{F}", &capital(&name)))
                    .replace("{op}", word)
                    .replace("{Op}", &capital(word));
                    let (name, format) = spelt.split_once('=').unwrap_or_default();
                    let filter = Filter {
                        name: Some(name.to_owned()),
                        format: (format != "{}").then(|| format.to_owned()),
                        ..Filter::default()
                    };
                    // `max_price` may be a field of its own.
                    let is_a_field = !word.is_empty()
                        && filter.format.is_none()
                        && self.fields.iter().any(|it| it.name(".") == name);
                    guesses.extend(
                        self.guess(filter, &field, operator, word)
                            .filter(|_| !is_a_field),
                    );
                }
            }
        }
        guesses
    }

    /// Whether one of `guesses` changes which rows are found, without emptying the list.
    fn any_narrows(&mut self, guesses: &[Guess]) -> Result<bool, Fault> {
        let pairs = Vec::from_iter(guesses.iter().map(|guess| guess.pairs.clone()));
        let narrows = |prober: &mut Self, page: &Page| {
            Ok(!page.rows.is_empty() && prober.differs(page, false)?)
        };
        Ok(!self
            .sift(&pairs, self.ignores_unknown, &narrows)?
            .is_empty())
    }

    fn find_family(&mut self, family: &str, is_handwritten: bool) -> Result<(), Fault> {
        let of_a_word = |prober: &Self, operator, word, fields: usize| {
            Vec::from_iter(
                prober
                    .guesses(family, operator, &[word])
                    .into_iter()
                    .take(fields),
            )
        };
        let unknown = of_a_word(self, &OPERATORS[2], UNKNOWN, FIELDS_PER_OPERATOR);
        let unknown = Vec::from_iter(unknown.into_iter().flat_map(|guess| guess.pairs));
        let mut in_batches = is_handwritten && self.ignores_unknown && self.ignores(&unknown)?;
        if !in_batches {
            let fields = if is_handwritten || self.ignores_unknown {
                FIELDS_TO_FIND_A_WORD
            } else {
                1
            };
            let mut pilots = Vec::from_iter(
                PILOTS
                    .iter()
                    .flat_map(|&(word, at)| of_a_word(self, &OPERATORS[at], word, fields)),
            );
            pilots.extend(
                self.all_guesses(family)
                    .into_iter()
                    .flatten()
                    .filter(|guess| self.is_documented(guess))
                    .take(FIELDS_PER_OPERATOR),
            );
            if !self.any_narrows(&pilots)? {
                return Ok(());
            }
            in_batches = self.ignores_unknown && self.ignores(&unknown)?;
        }
        let mut all = self.all_guesses(family);
        if in_batches {
            // Most operators are unknown, and fewer requests show that for all of them together.
            let pairs = Vec::from_iter(all.iter().flatten().map(|guess| guess.pairs.clone()));
            let found = self.sift(&pairs, true, &|prober, page| prober.differs(page, false))?;
            let mut places = 0..;
            all.iter_mut().for_each(|guesses| {
                guesses.retain(|_| places.next().is_some_and(|at| found.contains(&at)))
            });
        }
        for mut guesses in all {
            if !in_batches {
                let word = self.known_word(&guesses)?;
                guesses.retain(|guess| Some(guess.word) == word || self.is_documented(guess));
            }
            self.adopt(guesses, false, FIELDS_PER_OPERATOR)?;
        }
        Ok(())
    }

    /// The guesses for a family, grouped by operator.
    fn all_guesses(&self, family: &str) -> Vec<Vec<Guess>> {
        let of = |operator: &'static Operator| {
            let mut guesses = self.guesses(family, operator, operator.words);
            guesses.retain(|guess| !self.is_taken(&guess.filter));
            guesses
        };
        OPERATORS.iter().chain([&HAS_AN_ELEMENT]).map(of).collect()
    }

    fn is_documented(&self, guess: &Guess) -> bool {
        self.documented
            .iter()
            .any(|it| Some(&it.name) == guess.filter.name.as_ref())
    }

    /// The first of an operator's words that the server knows.
    fn known_word(&mut self, guesses: &[Guess]) -> Result<Option<&'static str>, Fault> {
        for &word in guesses
            .first()
            .map_or(&[][..], |guess| guess.operator.words)
        {
            for guess in guesses
                .iter()
                .filter(|guess| guess.word == word)
                .take(FIELDS_TO_FIND_A_WORD)
            {
                if self.any_narrows(std::slice::from_ref(guess))? {
                    return Ok(Some(word));
                }
            }
        }
        Ok(None)
    }

    /// Adds to the description those of one operator's `guesses` that are filters, one for a field
    /// and at most `most`.
    fn adopt(
        &mut self,
        mut guesses: Vec<Guess>,
        in_batches: bool,
        most: usize,
    ) -> Result<(), Fault> {
        if in_batches {
            let pairs = Vec::from_iter(guesses.iter().map(|guess| guess.pairs.clone()));
            let (found, mut places) = (
                self.sift(&pairs, true, &|prober, page| prober.differs(page, false))?,
                0..,
            );
            guesses.retain(|_| places.next().is_some_and(|at| found.contains(&at)));
        }
        let (mut fields, mut barren, mut sound_words) = (Vec::new(), Vec::new(), Vec::new());
        for Guess {
            filter,
            field,
            operator,
            word,
            pairs,
        } in guesses
        {
            if fields.len() == most || fields.contains(&field.place) || self.is_taken(&filter) {
                continue;
            }
            // A server that takes only days may refuse a time.
            let has_effect = match self.ask(&pairs)? {
                Some(page) if page.rows.is_empty() => {
                    self.ignores_unknown || self.filters_by(&field)
                }
                Some(page) => self.differs(&page, false)?,
                None => field.kind == Kind::Time && self.ignores_unknown,
            };
            if !has_effect {
                continue;
            }
            let stated = if word.is_empty() && filter.name.is_some() {
                Stated::ByTheField
            } else {
                Stated::By(operator.means)
            };
            let filter = match self.judge(filter, &field, stated)? {
                Judged::Sound(mut filter) => {
                    let may_take_a_list =
                        filter.name.is_some() && matches!(filter.means, Some(Equal | Unequal));
                    if may_take_a_list && fields.len() < FILTERS_TRIED_WITH_A_LIST {
                        self.find_list_of_values(&mut filter)?;
                    }
                    sound_words.push(word);
                    filter
                }
                Judged::Doubtful(filter) => filter,
                Judged::Barren(filter) if self.filters_by(&field) && field.kind != Kind::List => {
                    barren.push((word, filter));
                    continue;
                }
                Judged::Barren(_) | Judged::NoFilter => continue,
            };
            fields.push(field.place);
            self.list.description.filters.push(filter);
        }
        barren.retain(|(word, filter)| {
            // In a language that the server speaks, its own test for null must work, even if no
            // field has shown that.
            let is_known = sound_words.contains(word)
                || filter.condition.is_some() && filter.means == Some(IsNull);
            is_known && filter.field.iter().all(|it| !fields.contains(it))
        });
        self.list
            .description
            .filters
            .extend(barren.into_iter().map(|(_, filter)| filter));
        Ok(())
    }

    /// Two languages may share their conditions, so one whose "and" works is preferred.
    fn find_language(&mut self) -> Result<(), Fault> {
        let mut found = None;
        let all = LANGUAGES
            .iter()
            .flat_map(|it| it.names.iter().map(move |name| (it, name)));
        for (language, name) in all {
            if let Some(described) = self.try_language(language, name)? {
                let has_and = described.and.is_some();
                found = found.filter(|_| !has_and).or(Some((language, described)));
                if has_and {
                    break;
                }
            }
        }
        let Some((language, described)) = found else {
            return Ok(());
        };
        self.list.description.language = Some(described);
        language.conditions.iter().try_for_each(|condition| {
            self.adopt(
                self.conditions(language, condition),
                false,
                FIELDS_PER_OPERATOR,
            )
        })
    }

    fn try_language(
        &mut self,
        language: &conventions::Language,
        name: &str,
    ) -> Result<Option<Language>, Fault> {
        if self.is_taken(&Filter {
            name: Some(name.to_owned()),
            ..Filter::default()
        }) {
            return Ok(None);
        }
        self.list.description.language = Some(Language {
            name: name.to_owned(),
            format: language.format.map(str::to_owned),
            ..Language::default()
        });
        let pilots = self.conditions(language, &language.conditions[0]);
        for pilot in pilots.into_iter().take(FIELDS_TO_FIND_A_WORD) {
            if self.any_narrows(std::slice::from_ref(&pilot))?
                && let Judged::Sound(filter) =
                    self.judge(pilot.filter, &pilot.field, Stated::By(&[Equal]))?
            {
                self.find_connectives(language, &filter)?;
                return Ok(self.list.description.language.take());
            }
        }
        self.list.description.language = None;
        Ok(None)
    }

    fn conditions(
        &self,
        language: &conventions::Language,
        &(template, means): &(&'static str, Means),
    ) -> Vec<Guess> {
        let operator = OPERATORS.iter().find(|operator| operator.means == [means]);
        let guess = |field: &Field| {
            let is_bare = field.is_bare || field.kind == Kind::Time && language.has_bare_times;
            let condition = template
                .replace("{f}", &field.name(language.separator))
                .replace("{v}", if is_bare { "{}" } else { language.quoted });
            let values = Vec::from_iter(means.is_about_nulls().then_some(true.into()));
            self.guess(
                Filter {
                    condition: Some(condition),
                    values,
                    ..Filter::default()
                },
                field,
                operator?,
                template,
            )
        };
        let fields = self.fields_in_turn();
        fields
            .iter()
            .filter(|field| field.suits(means) && field.kind != Kind::List)
            .filter_map(guess)
            .collect()
    }

    /// Finds which of and, or and not the language has. One is accepted if it gives a right answer
    /// with the `sound` condition as its operands. The checks test it further.
    fn find_connectives(
        &mut self,
        usual: &conventions::Language,
        sound: &Filter,
    ) -> Result<(), Fault> {
        let mut language = self.list.description.language.clone().unwrap_or_default();
        let value = self.telling_value(sound).unwrap_or_default();
        let condition = fill(
            sound.condition.as_deref().unwrap_or_default(),
            &text(&value),
        );
        let mut finds_only = |template: &str, operands: usize, truth: bool| {
            let page =
                self.ask(&[language.pair(&connect(template, &vec![&*condition; operands]))])?;
            let is_right = |page: Page| {
                !page.rows.is_empty()
                    && page
                        .rows
                        .iter()
                        .all(|row| sound.holds(row, &value) != Some(!truth))
            };
            Ok::<_, Fault>(page.is_some_and(is_right).then(|| template.to_owned()))
        };
        let (and, or, not) = usual.connectives;
        let not = not
            .map(|not| finds_only(not, 1, false))
            .transpose()?
            .flatten();
        (language.and, language.or, language.not) =
            (finds_only(and, 2, true)?, finds_only(or, 2, true)?, not);
        self.list.description.language = Some(language);
        Ok(())
    }

    /// Names each sound parameter's opposite, where the server has one.
    pub(super) fn pair_opposites(&mut self) {
        let filters = self.list.description.filters.clone();
        for filter in &mut self.list.description.filters {
            let opposite = filter
                .means
                .filter(|it| matches!(it, Equal | Below | Above))
                .and_then(Means::opposite);
            let is_opposite = |other: &&Filter| {
                opposite.is_some()
                    && other.means == opposite
                    && filter.name.is_some()
                    && other.name.is_some()
                    && (&other.field, other.days, other.any_case, &other.values)
                        == (&filter.field, filter.days, filter.any_case, &filter.values)
            };
            filter.opposite = filters.iter().find(is_opposite).map(Filter::title);
        }
    }
}
