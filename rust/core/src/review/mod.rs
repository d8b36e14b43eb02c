//! A closer look at the few boxes that a scan proposes. Two small networks judge them, and correct their place and size.
//!
//! The quick one glances at every box. The careful one looks at those that seem promising, and once more at those that
//! are still in doubt. Each look starts from the last one's correction.

mod look;
mod network;

pub use look::{CONTRAST_FLOOR, CORRECTION_GAIN, Look, SIDE};
pub use network::{Layer, VALUE_BITS, WEIGHT_BITS};

use crate::boxes::{self, Bounds};
use crate::image::Octaves;
use crate::workers::Workers;
use crate::{Result, require};
use look::Looker;
use network::{BATCH, Network};

/// A thread is worth waking for this many boxes: for a glance, and for a careful look.
const BOXES_PER_THREAD: [usize; 2] = [60, 10];
/// A careful look at least this sure, which hardly moves its box, needs no second.
const SURE_ODDS: f32 = 5.0;
const SETTLED_IOU: f32 = 0.75;
/// The glance's share of a box's log odds.
const GLANCE_SHARE: f32 = 0.2;
/// Promising boxes that overlap by more are looked at as one.
const SAME_VIEW: f32 = 0.55;

type Weighed = (Bounds, f32);

#[derive(Clone)]
pub struct Review {
    quick: Network,
    careful: Network,
    /// Where a box lies in its patch.
    framing: Bounds,
    /// The new strengths that earn a box each careful look.
    gates: [f32; 2],
    /// The new strength is `strength ^ strength_power × exp(odds_weight × log odds)`.
    strength_power: f32,
    odds_weight: f32,
}

impl Review {
    pub fn new([quick, careful]: [Vec<Layer>; 2], framing: Bounds, weighing: [f32; 4]) -> Result<Self> {
        let is_near = |edge: f32| edge.abs() <= 2.0 * SIDE as f32;
        require!(
            <[f32; 4]>::from(framing).into_iter().all(is_near) && framing.width().min(framing.height()) >= 4.0,
            "an object's box does not fit its patch"
        );
        let [gates @ .., strength_power, odds_weight] = weighing;
        require!(
            gates.iter().all(|&gate| gate >= 0.0)
                && (0.2..=0.5).contains(&strength_power)
                && (0.0..=0.5).contains(&odds_weight),
            "the numbers that weigh a review are out of range"
        );
        let (quick, careful) = (Network::new(quick, SIDE)?, Network::new(careful, SIDE)?);
        Ok(Self { quick, careful, framing, gates, strength_power, odds_weight })
    }

    /// The boxes corrected, with new strengths.
    pub fn revise(&self, grey: &Octaves, boxes: &[Weighed], workers: Workers) -> Result<Vec<Weighed>> {
        let glance = Looker { network: &self.quick, framing: self.framing, mirrors: false };
        let glances =
            in_parts(boxes, BOXES_PER_THREAD[0], workers, |boxes| glance.look(grey, boxes.iter().map(|one| one.0)))?;
        let (mut revised, mut promising) = (Vec::new(), Vec::new());
        for (look, &(_, strength)) in glances.iter().zip(boxes) {
            let glanced = self.strength(strength, look.odds);
            if glanced >= self.gates[0] {
                // Still in the scan's units, so that merging adds up evidence.
                let gain = f64::from(GLANCE_SHARE * look.odds * self.odds_weight / self.strength_power).exp();
                promising.push((look.view, strength * gain as f32));
            } else {
                revised.push((look.object(), glanced));
            }
        }
        let promising = boxes::merge(&promising, SAME_VIEW);
        let looks = self.examine(grey, &promising, workers)?.into_iter().zip(&promising);
        revised
            .extend(looks.map(|(look, one)| (look.object(), self.strength(one.1, (1.0 - GLANCE_SHARE) * look.odds))));
        Ok(revised)
    }

    /// The careful network's last look at each box, with the mean odds of its looks. The first is in a mirror.
    pub fn examine(&self, grey: &Octaves, boxes: &[Weighed], workers: Workers) -> Result<Vec<Look>> {
        let looker = |mirrors| Looker { network: &self.careful, framing: self.framing, mirrors };
        in_parts(boxes, BOXES_PER_THREAD[1], workers, |boxes| {
            let mut looks = looker(true).look(grey, boxes.iter().map(|one| one.0));
            let is_in_doubt = |(look, (view, strength)): &(&mut Look, &Weighed)| {
                let is_settled = look.odds >= SURE_ODDS && look.view.iou(view) > SETTLED_IOU;
                !is_settled && self.strength(*strength, look.odds) >= self.gates[1]
            };
            let promising: Vec<_> = looks.iter_mut().zip(boxes).filter(is_in_doubt).map(|(look, _)| look).collect();
            let again = looker(false).look(grey, promising.iter().map(|look| look.view));
            for (look, mut again) in promising.into_iter().zip(again) {
                again.odds = (look.odds + again.odds) / 2.0;
                *look = again;
            }
            looks
        })
    }

    pub fn strength(&self, strength: f32, odds: f32) -> f32 {
        let log = f64::from(strength).ln() * f64::from(self.strength_power) + f64::from(odds * self.odds_weight);
        log.exp() as f32
    }
}

fn in_parts(
    boxes: &[Weighed],
    per_thread: usize,
    workers: Workers,
    look: impl Fn(&[Weighed]) -> Vec<Look> + Sync,
) -> Result<Vec<Look>> {
    Ok(workers.at_most(boxes.len() / per_thread).map(boxes.chunks(2 * BATCH), look)?.concat())
}
