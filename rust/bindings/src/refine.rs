//! Runs the refiner's networks, and trains its heads.

use haarvest_core::boxes::BBox;
use haarvest_core::nn::{self, HeadShape, Layer, LayerSpec, Target};
use haarvest_core::refine::{self, Input, PatchSpec, Stage, StageSpec};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::arrays::{rows, table, values, values_mut};
use crate::gil::{to_python, without_gil};
use crate::image::{Augmentation, Pyramid, augmentations, borrow_all};

#[derive(FromPyObject)]
struct LayerFields<'py> {
    whole_weights: PyReadonlyArray4<'py, i16>,
    biases: PyReadonlyArray1<'py, i32>,
    weight_bits: u32,
    stride: usize,
    padding: usize,
    is_depthwise: bool,
    has_relu: bool,
    source: usize,
    skip: usize,
}

impl LayerFields<'_> {
    fn layer(&self) -> PyResult<Layer> {
        let Self { weight_bits, stride, padding, is_depthwise, has_relu, source, skip, .. } = *self;
        let spec = LayerSpec { stride, padding, is_depthwise, weight_bits, has_relu, source, skip };
        let shape = self.whole_weights.as_array().dim().into();
        Layer::new(shape, values(&self.whole_weights)?, values(&self.biases)?, spec).map_err(to_python)
    }
}

#[derive(FromPyObject)]
struct PatchFields {
    side: usize,
    object_box: [f32; 4],
    is_standardised: bool,
}

fn predictor(patch: &PatchFields, networks: &[Vec<LayerFields>]) -> PyResult<refine::Predictor> {
    let input = if patch.is_standardised { Input::Standardised } else { Input::Planes };
    let patch = PatchSpec::new(patch.side, patch.object_box.into(), input).map_err(to_python)?;
    let layers = networks.iter().map(|layers| layers.iter().map(LayerFields::layer).collect());
    refine::Predictor::new(patch, layers.collect::<PyResult<_>>()?).map_err(to_python)
}

#[derive(FromPyObject)]
pub struct StageFields<'py> {
    patch: PatchFields,
    networks: Vec<Vec<LayerFields<'py>>>,
    threshold: f32,
    min_boxes: usize,
    voting_iou: f32,
    prior_power: f32,
    logit_weight: f32,
    carried_weight: f32,
}

impl StageFields<'_> {
    pub fn stage(&self) -> PyResult<Stage> {
        let Self { threshold, min_boxes, voting_iou, prior_power, logit_weight, carried_weight, .. } = *self;
        let spec = StageSpec { threshold, min_boxes, voting_iou, prior_power, logit_weight, carried_weight };
        Ok(Stage { predictor: predictor(&self.patch, &self.networks)?, spec })
    }
}

type Table<'py, T> = Bound<'py, PyArray2<T>>;

/// Runs networks on patches.
#[pyclass(frozen)]
struct Predictor(refine::Predictor);

#[pymethods]
impl Predictor {
    #[new]
    fn new(patch: PatchFields, networks: Vec<Vec<LayerFields>>) -> PyResult<Self> {
        predictor(&patch, &networks).map(Self)
    }

    /// Returns the last network's outputs for each augmented patch.
    fn extract<'py>(
        &self,
        py: Python<'py>,
        images: Vec<Bound<Pyramid>>,
        fields: PyReadonlyArray1<Augmentation>,
        threads: usize,
    ) -> PyResult<Table<'py, i16>> {
        let (images, patches) = (borrow_all(&images), augmentations(&fields, images.len())?);
        let outputs = PyArray2::zeros(py, [patches.len(), self.0.outputs()], false);
        let mut writable = outputs.readwrite();
        let out = values_mut(&mut writable)?;
        without_gil(py, Some(threads), |workers| self.0.extract(&images, &patches, out, workers))?;
        Ok(outputs)
    }

    /// Returns the boxes with their edges moved, and each box's logits.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        image: Bound<Pyramid>,
        xyxy: PyReadonlyArray2<f32>,
        classes: usize,
    ) -> PyResult<(Table<'py, f32>, Table<'py, f32>)> {
        let (image, boxes): (_, Vec<BBox>) = (&image.get().0, rows(&xyxy)?.iter().map(|&edges| edges.into()).collect());
        let predictions = without_gil(py, Some(1), |workers| self.0.predict(image, &boxes, classes, workers))?;
        let logits = PyArray1::from_iter(py, predictions.iter().flat_map(|one| one.logits.iter().copied()));
        let moved = table(py, predictions.iter().map(|one| <[f32; 4]>::from(one.bbox)).collect())?;
        Ok((moved, logits.reshape([boxes.len(), classes])?))
    }
}

#[derive(FromPyObject)]
struct TargetFields<'py> {
    class_id: PyReadonlyArray1<'py, isize>,
    probability: PyReadonlyArray1<'py, f32>,
    offsets: PyReadonlyArray2<'py, f32>,
    box_weight: PyReadonlyArray1<'py, f32>,
}

impl TargetFields<'_> {
    fn targets(&self) -> PyResult<Vec<Target>> {
        let classes = values(&self.class_id)?.iter().zip(values(&self.probability)?);
        let boxes = rows(&self.offsets)?.iter().zip(values(&self.box_weight)?);
        let target = |((&class, &probability), (offsets, &box_weight)): ((&isize, _), (&[f32; 4], _))| Target {
            class: class as usize,
            probability,
            offsets: offsets.map(|offset| offset * refine::OFFSET_GAIN),
            box_weight,
        };
        Ok(classes.zip(boxes).map(target).collect())
    }
}

/// Holds a head's weights and its optimiser's state.
#[pyclass]
struct HeadTraining(nn::HeadTraining);

#[pymethods]
impl HeadTraining {
    #[new]
    fn new(
        means: Vec<f32>,
        scales: Vec<f32>,
        hidden: usize,
        classes: u16,
        dropout: f32,
        weight_decay: f32,
        seed: u64,
    ) -> PyResult<Self> {
        let shape = HeadShape::new(means.len(), hidden, classes.into());
        nn::HeadTraining::new(shape, [means, scales], dropout, weight_decay, seed).map(Self).map_err(to_python)
    }

    /// Takes a step for each learning rate, on the next equal share of `samples`. Returns the error on them.
    fn train(
        &mut self,
        py: Python,
        features: PyReadonlyArray2<i16>,
        targets: TargetFields,
        samples: Vec<usize>,
        learning_rates: Vec<f32>,
    ) -> PyResult<f32> {
        let (features, targets) = (values(&features)?, targets.targets()?);
        without_gil(py, Some(1), |_| self.0.train(features, &targets, &samples, &learning_rates))
    }

    /// Returns both layers' weights by input and output, with the biases as a last row.
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Vec<Table<'py, f32>>> {
        let shaped = |(weights, columns): (&[f32], usize)| {
            PyArray1::from_slice(py, weights).reshape([weights.len() / columns, columns])
        };
        self.0.weights().into_iter().map(shaped).collect()
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VALUE_BITS", nn::VALUE_BITS)?;
    module.add_class::<Predictor>()?;
    module.add_class::<HeadTraining>()
}
