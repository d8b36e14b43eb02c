//! Runs whole scans by the classic methods, with seeded models.

use std::array::from_fn;

use crate::boxes::ScoredBox;
use crate::channels::Channels;
use crate::image::Pyramid;
use crate::scan::{self, Scorer, Sizes};
use crate::scorers::forest::{self, Forest};
use crate::scorers::{evolve, haar, hog};
use crate::workers::Workers;

use super::scans::{image, some_of, view};
use super::{Random, assert_back_ends_agree};

const OBJECT: [f32; 4] = [0.0, 0.0, 24.0, 24.0];
const MIN_SIZE: f32 = 22.0;

fn windows_of(name: String, scorer: &impl Scorer) -> (String, Vec<ScoredBox>) {
    let pixels = image();
    let pyramid = Pyramid::new(view(&pixels), true, Workers::single_threaded()).unwrap();
    some_of(name, scan::scan(scorer, &pyramid, Sizes::default(), Workers::single_threaded()).unwrap().remove(0).1)
}

#[test]
fn hog_scans() {
    let scan = |(cell, signed)| {
        let (mut random, grid, side) = (Random(8), hog::HogGrid::new(cell, signed).unwrap(), 24 / cell - 1);
        let weights: Vec<_> = (0..side * side * grid.block_len() / 2).map(|_| random.below(3000) as i16).collect();
        // Weights that cancel leave scores on both sides of the floor.
        let weights: Vec<_> = weights.iter().copied().chain(weights.iter().map(|weight| -weight)).collect();
        let template = hog::Template::new(&grid, &weights, [side; 2], [1e-7, 0.0, 0.2]).unwrap();
        let scanner = hog::HogScorer::new(grid, vec![(template, OBJECT.into(), MIN_SIZE)], 4).unwrap();
        windows_of(format!("the template with cells of {cell}"), &scanner)
    };
    assert_back_ends_agree(|| [(3, true), (4, false), (8, true)].map(scan).into());
}

#[test]
fn forest_scans() {
    let scan = |(signed, colour)| {
        let (mut random, channels) = (Random(9), Channels { signed, colour });
        let mut square = || {
            let side = 2 << random.below(2);
            [random.below(channels.count() as i32), random.below(8), random.below(8), side, side].map(|n| n as i16)
        };
        let features: [_; 40] = from_fn(|_| square());
        // There are twelve trees, each with eight leaves at one depth.
        let splits = [[4, 2, 1, 1, 2, 1, 1]; 12].concat();
        let splits: Vec<_> = splits.into_iter().map(|left| [random.below(40), random.below(60), left]).collect();
        let leaves: [_; 96] = from_fn(|_| (random.below(201) - 100) as f32 / 300.0);
        let forest = Forest {
            spec: evolve::ChannelWindow::new(12, 12, channels).unwrap(),
            features: &features,
            splits: &splits,
            leaves: &leaves,
            leaf_counts: &[8; 12],
            reject_thresholds: &[-0.15; 12],
            object: OBJECT.into(),
            min_size: MIN_SIZE,
        };
        windows_of(
            format!("the forest on {} channels", channels.count()),
            &forest::ForestScorer::new(&[forest], 4).unwrap(),
        )
    };
    assert_back_ends_agree(|| [(false, false), (true, true)].map(scan).into());
}

#[test]
fn haar_scans() {
    let scan = |(normalised, each): (bool, usize)| {
        let mut random = Random(10);
        let feature = |kind: usize| {
            let ([across, down], [x, y, width, height]) =
                ([[2, 1], [1, 2], [3, 1], [1, 3], [2, 2]][kind % 5], from_fn(|_| 1 + random.below(6)));
            [across, down, x, y, width, height, 1 - 2 * random.below(2)].map(|number| number as i16)
        };
        let features: Vec<_> = (0..15 * each).map(feature).collect();
        let reject_threshold = |detector| if detector % 5 == 4 { 0.0 } else { f32::NEG_INFINITY };
        let numbers: [_; 15] = from_fn(|i| [0.0, -0.5, (20 + random.below(60)) as f32 / 100.0, reject_threshold(i)]);
        let ensemble =
            haar::Ensemble::new(haar::HaarWindow::new(24, 24, normalised).unwrap(), &features, each, &numbers);
        let scorer = haar::HaarScorer::new(vec![(ensemble.unwrap(), OBJECT, MIN_SIZE)], 4).unwrap();
        windows_of(format!("the vote with {each} features to a detector"), &scorer)
    };
    assert_back_ends_agree(|| [(true, 1), (false, 3)].map(scan).into());
}
