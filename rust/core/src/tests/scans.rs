//! Runs whole scans of a seeded image, with seeded models.

use std::array::from_fn;

use crate::boxes::ScoredBox;
use crate::channels::Channels;
use crate::image::{Pyramid, View};
use crate::nn::{HeadShape, HeadTraining, Layer, LayerSpec, Target};
use crate::opencv::{self, Model, Search};
use crate::refine::{Input, PatchSpec, Predictor, Refiner, Stage, StageSpec};
use crate::scan::{self, Sizes};
use crate::scorers::evolve::{self, ChannelWindow, EvolveScorer, Regression, WeakLearner};
use crate::workers::Workers;

use super::{Random, assert_back_ends_agree};

const WIDTH: usize = 211;
const HEIGHT: usize = 157;

/// Returns noisy blocks of colour.
pub fn image() -> Vec<u8> {
    let mut random = Random(5);
    let blocks: Vec<[i32; 3]> = (0..WIDTH * HEIGHT).map(|_| from_fn(|_| random.below(224))).collect();
    let colours = (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| y / 7 * WIDTH + x / 9)).flat_map(|at| blocks[at]);
    colours.map(|value| (value + random.below(32)) as u8).collect()
}

pub fn view(pixels: &[u8]) -> View<'_> {
    assert_eq!(pixels.len(), 3 * WIDTH * HEIGHT);
    // SAFETY: the length was just checked.
    unsafe { View::new(pixels.as_ptr(), [HEIGHT, WIDTH, 3], [3 * WIDTH as isize, 3, 1]) }.unwrap()
}

/// Agreement would prove little if a model let everything through, or nothing.
pub fn some_of<T>(name: String, hits: Vec<T>) -> (String, Vec<T>) {
    assert!((20..20_000).contains(&hits.len()), "{name} lets {} windows through", hits.len());
    (name, hits)
}

fn evolved_scanner(channels: Channels, features: usize) -> EvolveScorer {
    let (mut random, spec) = (Random(6), ChannelWindow::new(12, 12, channels).unwrap());
    let mut rect = || {
        let [x, y, width, height] = from_fn(|_| random.below(6));
        [random.below(channels.count() as i32), x, y, width + 1, height + 1].map(|number| number as i16)
    };
    let pairs: Vec<_> = (0..24 * features).map(|_| [rect(), rect()]).collect();
    let binning = vec![[-2048, 64]; features];
    let learners: Vec<_> = (pairs.chunks(features))
        .map(|rects| WeakLearner::new(spec, rects, &binning, from_fn(|_| (random.below(81) - 40) as i8), -30).unwrap())
        .collect();
    let weights = [[900, -700, 500, -300], [-800, 600, -400, 200], [1, 2, 3, 4]];
    let regression = Regression::new(&spec, &pairs[0], &weights).unwrap();
    let cascade = evolve::Cascade::new(spec, &learners, 6, &regression).unwrap();
    EvolveScorer::new(vec![(cascade, [2.0, 2.0, 22.0, 22.0].into(), 18.0)], 4).unwrap()
}

#[test]
fn evolved_scans() {
    let pixels = image();
    let scan = |(signed, colour, features)| {
        let scanner = evolved_scanner(Channels { signed, colour }, features);
        let pyramid = Pyramid::new(view(&pixels), colour, Workers::single_threaded()).unwrap();
        let windows = scan::scan(&scanner, &pyramid, Sizes::default(), Workers::single_threaded()).unwrap().remove(0).1;
        some_of(format!("the cascade of {features} features"), windows)
    };
    assert_back_ends_agree(|| [(false, false, 2), (true, false, 2), (true, true, 3)].map(scan).into());
}

#[test]
fn refiners() {
    let (pixels, mut random) = (image(), Random(8));
    let dense =
        LayerSpec { stride: 2, padding: 1, is_depthwise: false, weight_bits: 12, has_relu: true, source: 1, skip: 0 };
    let layers = [
        ([3, 3, 4, 16], dense),
        ([3, 3, 16, 48], dense),
        ([5, 5, 1, 48], LayerSpec { stride: 1, padding: 2, is_depthwise: true, skip: 1, ..dense }),
        ([6, 6, 48, 16], LayerSpec { padding: 0, has_relu: false, ..dense }),
    ];
    let layers = layers.map(|(shape, spec)| {
        let weights: Vec<_> = (0..shape.iter().product::<usize>()).map(|_| (random.below(801) - 400) as i16).collect();
        Layer::new(shape, &weights, &vec![1 << 16; shape[3]], spec).unwrap()
    });
    let patch = PatchSpec::new(24, [2.0, 3.0, 22.0, 21.0].into(), Input::Planes).unwrap();
    let spec = StageSpec {
        threshold: 1.0,
        min_boxes: 20,
        voting_iou: 0.5,
        prior_power: 0.3,
        logit_weight: 1.0,
        carried_weight: 0.5,
    };
    let stage = Stage { predictor: Predictor::new(patch, vec![layers.to_vec()]).unwrap(), spec };
    let refiner = Refiner::new(vec![stage.clone(), stage], 3).unwrap();
    let mut corner = |_| [-20, -20, 20, 20].map(|least| (least + random.below(150)) as f32);
    let boxes: Vec<_> = (0..50)
        .map(&mut corner)
        .map(|[x, y, width, height]| ScoredBox { bbox: [x, y, x + width, y + height].into(), score: 1.0 })
        .collect();
    let pyramid = Pyramid::new(view(&pixels), true, Workers::single_threaded()).unwrap();
    let refined = || refiner.refine(&pyramid, &boxes, Workers::single_threaded()).unwrap().concat();
    assert_back_ends_agree(|| vec![some_of("the refiner".into(), refined())]);
}

#[test]
fn head_training() {
    let mut random = Random(9);
    let features: Vec<_> = (0..64 * 48).map(|_| random.below(200) as i16).collect();
    let target = |sample: usize| Target { class: sample % 2, probability: 1.0, offsets: [0.5; 4], box_weight: 0.25 };
    let (targets, samples): (Vec<_>, Vec<_>) = ((0..64).map(target).collect(), (0..64).collect());
    let trained = || {
        let mut head =
            HeadTraining::new(HeadShape::new(48, 48, 2), [vec![100.0; 48], vec![0.02; 48]], 0.1, 0.1, 0).unwrap();
        head.train(&features, &targets, &samples, &[0.01; 4]).unwrap();
        head.weights().iter().flat_map(|layer| layer.0.to_vec()).collect()
    };
    assert_back_ends_agree(|| vec![some_of("the head".into(), trained())]);
}

fn opencv_cascade(kind: &str) -> opencv::Cascade {
    let (stages, trees) = (6, 30);
    let (mut random, tree_size) = (Random(7), if kind == "trees" { 2 } else { 1 });
    let mut model = Model {
        window: [20, 20],
        stage_sizes: vec![trees / stages; stages as usize],
        stage_thresholds: vec![-0.2; stages as usize],
        tree_sizes: vec![tree_size; trees as usize],
        ..Model::default()
    };
    for node in 0..trees * tree_size {
        let [left, right] = if tree_size == 1 { [0, -1] } else { [[0, 1], [-1, -2]][node as usize % 2] };
        model.nodes.push([left, right, node]);
        let [x, y, width, height] = from_fn(|_| 1 + random.below(4));
        if kind == "lbp" {
            model.rects.push([x, y, width, height]);
            model.subsets.push(from_fn(|_| random.bits() as i32));
        } else {
            model.rects.extend([[x + 4, y, 2 * width, height], [x + 4, y, width, height], [0; 4]]);
            model.weights.push([-1.0, 2.0, 0.0]);
            model.tilted.push(kind == "tilted" && node % 2 == 0);
            model.thresholds.push((random.below(21) - 10) as f32 / 2000.0);
        }
    }
    let leaf = |i: i32| (1 - i % 2 * 2) as f32 * (0.3 + random.below(100) as f32 / 140.0);
    model.leaves = (0..trees * (tree_size + 1)).map(leaf).collect();
    opencv::Cascade::new(model).unwrap()
}

#[test]
fn opencv_scans() {
    let pixels = image();
    let scan = |kind: &str| {
        let grey = view(&pixels).grey(opencv::grey, Workers::single_threaded()).unwrap();
        let search = Search { scale_factor: 1.2, min_size: [0; 2], max_size: [0; 2], weigh: true };
        let hits = opencv_cascade(kind).scan(&grey, search, Workers::single_threaded()).unwrap();
        some_of(format!("the cascade of {kind}"), hits.iter().map(|hit| (hit.rect, hit.weight)).collect())
    };
    assert_back_ends_agree(|| ["stumps", "trees", "tilted", "lbp"].map(scan).into());
}
