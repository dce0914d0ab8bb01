//! Chooses the features that one case does without. The rest then meet each other more often, and
//! known bugs are met less often.

use super::template::FeatureSet;
use crate::dice::Dice;
use crate::engine::{Avoided, Feature};

/// How often, in percent, a case does without a random half of all features. This is swarm testing.
const HALVED: usize = 50;

pub(super) fn draw(vocabulary: &[Feature], avoided: &Avoided, dice: &mut Dice) -> FeatureSet {
    let is_halved = dice.percent(HALVED);
    let mut off = Vec::from_iter(vocabulary.iter().map(|_| is_halved && dice.percent(50)));
    for cause in avoided.draw(dice) {
        let mut places = Vec::from_iter(
            (0..vocabulary.len())
                .filter(|&at| vocabulary[at].is_optional && cause.contains(vocabulary[at].name)),
        );
        // One is enough, and another each time, so that each still meets all the other features.
        // An incidental one seldom keeps a bug away.
        if places.iter().any(|&at| !vocabulary[at].is_incidental) {
            places.retain(|&at| !vocabulary[at].is_incidental);
        }
        if !places.is_empty() && !places.iter().any(|&at| off[at]) {
            off[*dice.pick(&places)] = true;
        }
    }
    FeatureSet(off.into())
}
