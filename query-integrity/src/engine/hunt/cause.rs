//! When two findings are taken to have one cause.
//!
//! A repeat costs its reader a minute, and a bug that is taken for a repeat is lost. So in doubt, two
//! findings are two causes.

use std::collections::BTreeSet;

use crate::engine::{FaultRecord, Feature, Features, Finding};
use crate::subject::{source_location, without_values};

#[derive(Clone)]
pub(super) struct Cause {
    pub(super) symptom: Symptom,
    /// `None` where the symptom is all that is known, or all that counts.
    features: Option<Features>,
}

/// What went wrong, without the particulars of one case.
#[derive(Clone, PartialEq)]
pub(super) enum Symptom {
    WrongAnswer,
    /// A panic or a failed assertion at this place in the engine's code, which needs no features.
    At(String),
    /// An error with these words.
    Error(String),
    /// Damage, a crash or a hang, which any number of bugs end in.
    Other(String),
}

impl Symptom {
    fn of(fault: Option<&FaultRecord>) -> Self {
        let Some(FaultRecord {
            kind,
            message,
            damage,
        }) = fault
        else {
            return Self::WrongAnswer;
        };
        match source_location(message) {
            _ if *damage => Self::Other("damage".to_owned()),
            Some(place) => Self::At(place.to_owned()),
            None if kind == "error" => Self::Error(without_values(message)),
            None => Self::Other(kind.clone()),
        }
    }
}

impl Cause {
    pub(super) fn of(finding: &Finding) -> Self {
        let symptom = Symptom::of(finding.fault.as_ref());
        let features = finding.features.clone().unwrap_or_default();
        let features = match &symptom {
            Symptom::At(_) => None,
            // Such a file has the error's words in place of features.
            Symptom::Error(words) if features.iter().eq([words]) => None,
            _ => Some(features),
        };
        Self { symptom, features }
    }

    /// The cause of a finding from a file. The error says why it cannot be compared with others.
    pub(super) fn of_a_file(finding: &Finding, vocabulary: &[Feature]) -> Result<Self, String> {
        let cause = Self::of(finding);
        // An operator of MongoDB's goes by its own name.
        let is_plain = |name: &&String| {
            name.starts_with('$') || vocabulary.iter().any(|feature| feature.name == *name)
        };
        match cause.features.iter().flatten().find(|name| !is_plain(name)) {
            Some(name) => Err(format!("its trait `{name}` is no feature")),
            None if cause.features.is_some() && finding.features.is_none() => {
                Err("it lists no `traits`".to_owned())
            }
            None => Ok(cause),
        }
    }

    /// Whether `other`, which is shrunk, is a repeat of this.
    pub(super) fn explains(&self, other: &Cause, vocabulary: &[Feature]) -> bool {
        self.compare(other, |ours, theirs| {
            let [ours, theirs] = [ours, theirs].map(|features| Sorted::new(features, vocabulary));
            // What only brings a plan about says too little to stand for anything but itself.
            ours.telling == theirs.telling
                && (!ours.telling.is_empty() || ours.incidental == theirs.incidental)
        })
    }

    /// Whether `other`, which is not shrunk, might have turned out a repeat of this.
    pub(super) fn may_explain(&self, other: &Cause, vocabulary: &[Feature]) -> bool {
        self.compare(other, |ours, theirs| {
            let [ours, theirs] = [ours, theirs].map(|it| Sorted::new(it, vocabulary).telling);
            !ours.is_empty() && ours.is_subset(&theirs)
        })
    }

    /// Whether it explains whatever has its symptom, so that no shrinking is needed to tell.
    pub(super) fn is_known_by_its_symptom(&self) -> bool {
        self.features.is_none()
    }

    fn compare(&self, other: &Cause, test: impl Fn(&Features, &Features) -> bool) -> bool {
        self.symptom == other.symptom
            && match (&self.features, &other.features) {
                (Some(ours), Some(theirs)) => test(ours, theirs),
                (ours, _) => ours.is_none(),
            }
    }
}

/// The features of a finding by which its bug is avoided. The incidental ones that a case may have or
/// lack are left out, since the bug would come back with others in their place.
pub(super) fn to_avoid(features: &Features, vocabulary: &[Feature]) -> Features {
    if Sorted::new(features, vocabulary).telling.is_empty() {
        return features.clone();
    }
    let is_replaceable = |name: &str| {
        resolve(name, vocabulary).is_incidental
            && (vocabulary.iter()).any(|it| it.name == name && it.is_optional)
    };
    let kept = features.iter().filter(|name| !is_replaceable(name));
    kept.cloned().collect()
}

struct Resolved<'a> {
    /// The feature's alias, or else its own name.
    name: &'a str,
    is_incidental: bool,
}

fn resolve<'a>(name: &'a str, vocabulary: &[Feature]) -> Resolved<'a> {
    let entry = |name: &str| vocabulary.iter().find(|feature| feature.name == name);
    let name = entry(name)
        .and_then(|feature| feature.alias)
        .unwrap_or(name);
    let is_incidental = entry(name).is_some_and(|feature| feature.is_incidental);
    Resolved {
        name,
        is_incidental,
    }
}

/// Features under their aliases, by whether they tell anything about a cause.
#[derive(Default)]
struct Sorted<'a> {
    telling: BTreeSet<&'a str>,
    incidental: BTreeSet<&'a str>,
}

impl<'a> Sorted<'a> {
    fn new(features: &'a Features, vocabulary: &[Feature]) -> Self {
        let mut sorted = Self::default();
        for name in features {
            let Resolved {
                name,
                is_incidental,
            } = resolve(name, vocabulary);
            match is_incidental {
                true => sorted.incidental.insert(name),
                false => sorted.telling.insert(name),
            };
        }
        sorted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::Fault;

    fn cause(fault: Option<Fault>, features: &[&str]) -> Cause {
        Cause::of(&Finding {
            fault: fault.as_ref().map(FaultRecord::from),
            features: Some(features.iter().map(|&name| name.to_owned()).collect()),
            ..Finding::default()
        })
    }

    fn explains(known: &Cause, other: &Cause) -> bool {
        let vocabulary = [
            Feature {
                is_incidental: true,
                ..Feature::new("index")
            },
            Feature {
                alias: Some("LIKE"),
                ..Feature::new("GLOB")
            },
        ];
        known.explains(other, &vocabulary)
    }

    #[test]
    fn a_set_that_tells_nothing_explains_only_itself() {
        for features in [&[][..], &["index"]] {
            let known = cause(None, features);
            assert!(explains(&known, &known));
            assert!(!explains(&known, &cause(None, &["index", "IN"])));
        }
        assert!(!explains(&cause(None, &[]), &cause(None, &["index"])));
        assert!(!cause(None, &[]).may_explain(&cause(None, &["IN"]), &[]));
        assert!(explains(
            &cause(None, &["GLOB"]),
            &cause(None, &["LIKE", "index"])
        ));
    }

    #[test]
    fn a_fault_is_known_by_its_features_unless_it_names_its_place() {
        let faults: [fn(String) -> Fault; 4] =
            [Fault::Crashed, Fault::Hung, Fault::Damaged, Fault::Internal];
        for fault in faults {
            let with = |feature| cause(Some(fault("it went wrong".to_owned())), &[feature]);
            assert!(explains(&with("IN"), &with("IN")) && !explains(&with("IN"), &with("LIKE")));
            assert!(!explains(&with("IN"), &cause(None, &["IN"])));
        }
        let at = |line, feature| {
            cause(
                Some(Fault::Crashed(format!("a.c:{line}: oops"))),
                &[feature],
            )
        };
        assert!(explains(&at(1, "IN"), &at(1, "LIKE")) && !explains(&at(1, "IN"), &at(2, "IN")));
    }
}
