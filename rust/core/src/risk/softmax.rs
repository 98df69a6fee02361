//! Softmax regression on sparse features, trained by Adagrad.

use crate::simd::prefetch;
use crate::vectors::ROUND;
use crate::{Control, Result, vectorised};

const LANES: usize = 8;
type Lanes = [f32; LANES];

/// Combines two arrays lane by lane. Passing and returning the arrays by value lets this compile to one
/// instruction.
#[inline(always)]
fn each(a: Lanes, b: Lanes, combine: impl Fn(f32, f32) -> f32) -> Lanes {
    let mut out = [0.0; LANES];
    for at in 0..LANES {
        out[at] = combine(a[at], b[at]);
    }
    out
}

/// Reduces the lanes to one value pairwise, which has a shorter dependency chain than a running total.
#[inline(always)]
fn across(a: Lanes, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let [a, b, c, d] = [combine(a[0], a[4]), combine(a[1], a[5]), combine(a[2], a[6]), combine(a[3], a[7])];
    combine(combine(a, c), combine(b, d))
}

/// Stops the compiler from vectorising a loop over lanes a second time, which is slower for few classes.
#[inline(always)]
fn keep_loop() {
    std::hint::black_box(());
}

/// Training skips an example if the model gives its class more than this probability.
const SURE: f32 = 0.99;

/// Some features, which all have the value `scale`, and the class that goes with them.
#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub features: &'a [u32],
    pub scale: f32,
    pub class: usize,
}

/// How to train.
pub struct Schedule {
    pub epochs: usize,
    pub rate: f32,
    /// Whether to hide half of the features at each step, so that no single one can explain a label.
    pub dropout: bool,
}

/// A score for each class. The lanes past the last class are too low to count.
#[derive(Default)]
pub struct Scores(Vec<Lanes>);

impl Scores {
    #[inline(always)]
    pub fn values(&mut self) -> &mut [f32] {
        self.0.as_flattened_mut()
    }

    /// Makes the scores proportional to probabilities. Returns their sum, and −ln of the probability of
    /// `class`.
    #[inline(always)]
    pub fn exponentiate(&mut self, class: usize) -> (f32, f32) {
        let larger = |a: f32, b: f32| if a > b { a } else { b };
        let (mut highest, mut sums) = (self.0[0], [0.0; LANES]);
        for &lanes in &self.0 {
            highest = each(highest, lanes, larger);
            keep_loop();
        }
        let highest = across(highest, larger);
        let gap = highest - self.values()[class];
        for lanes in &mut self.0 {
            *lanes = each(*lanes, [highest; LANES], |score, highest| exp(score - highest));
            sums = each(sums, *lanes, |a, b| a + b);
            keep_loop();
        }
        let sum = across(sums, |a, b| a + b);
        (sum, gap + sum.ln())
    }

    /// The class with the highest score. Ties go to the first.
    #[inline(always)]
    pub fn best(&mut self) -> usize {
        let values = self.values();
        (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
    }
}

/// e^x for x ≤ 0, to five digits, in operations that vectorise and give the same bits everywhere.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let power = if x > -30.0 { x } else { -30.0 } * std::f32::consts::LOG2_E;
    let whole = power + ROUND;
    let rest = (power - (whole - ROUND)) * std::f32::consts::LN_2;
    let series =
        1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 23))
}

/// A weight for each feature and class.
pub struct Weights {
    rows: Vec<Lanes>,
    /// The scores of an example that has no feature.
    blank: Vec<Lanes>,
}

impl Weights {
    pub fn zero(features: usize, classes: usize) -> Self {
        let mut blank = vec![[0.0; LANES]; classes.div_ceil(LANES)];
        blank.as_flattened_mut()[classes..].fill(-1e9);
        Self { rows: vec![[0.0; LANES]; features * blank.len()], blank }
    }

    /// A feature's weights, by class.
    #[inline(always)]
    pub fn of(&mut self, feature: usize) -> &mut [f32] {
        self.rows[feature * self.blank.len()..][..self.blank.len()].as_flattened_mut()
    }

    /// Replaces each weight with the mean of it and the other's.
    pub fn average_with(&mut self, other: &Self) {
        let pairs = self.rows.as_flattened_mut().iter_mut().zip(other.rows.as_flattened());
        pairs.for_each(|(own, other)| *own = (*own + other) / 2.0);
    }

    /// Adds a feature whose weights are the sums of some others', and returns its number.
    pub fn join(&mut self, features: &[u32]) -> u32 {
        let width = self.blank.len();
        for column in 0..width {
            let sums = self.sums(features, column);
            self.rows.push(sums);
        }
        (self.rows.len() / width - 1) as u32
    }

    #[inline(always)]
    fn sums(&self, features: &[u32], column: usize) -> Lanes {
        let mut sums = [0.0; LANES];
        for &feature in features {
            sums = each(sums, self.rows[feature as usize * self.blank.len() + column], |a, b| a + b);
        }
        sums
    }

    /// Prefetches the weights of features that will be scored soon.
    #[inline(always)]
    pub fn prefetch(&self, features: &[u32]) {
        for &feature in features {
            prefetch(&self.rows[feature as usize * self.blank.len()..][..self.blank.len()]);
        }
    }

    /// Replaces `scores` with the sums of the features' weights, times `scale`.
    #[inline(always)]
    pub fn score(&self, features: &[u32], scale: f32, scores: &mut Scores) {
        scores.0.resize(self.blank.len(), [0.0; LANES]);
        for (column, (out, &blank)) in scores.0.iter_mut().zip(&self.blank).enumerate() {
            *out = each(blank, self.sums(features, column), |blank, sum| blank + scale * sum);
            keep_loop();
        }
    }

    /// Learns from the examples in their order. Each feature has one step size for all its classes.
    pub fn train(mut self, examples: &[Example], schedule: &Schedule, control: &Control) -> Result<Self> {
        let mut squares = vec![1.0_f32; self.rows.len() / self.blank.len()];
        let (mut scores, mut shown, mut random) = (Scores::default(), Vec::new(), 1_u32);
        let mut is_shown = || {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            !schedule.dropout || random >> 31 == 1
        };
        for some in (0..schedule.epochs).flat_map(|_| examples.chunks(512)) {
            control.check()?;
            vectorised!(control.simd, {
                for example in some {
                    shown.resize(example.features.len(), 0);
                    let mut count = 0;
                    for &feature in example.features {
                        shown[count] = feature;
                        count += usize::from(is_shown());
                    }
                    let example = Example { features: &shown[..count], ..*example };
                    self.step(example, schedule, &mut squares, &mut scores);
                }
            });
        }
        Ok(self)
    }

    #[inline(always)]
    fn step(&mut self, example: Example, schedule: &Schedule, squares: &mut [f32], scores: &mut Scores) {
        let Example { features, scale, class } = example;
        self.score(features, if schedule.dropout { 2.0 * scale } else { scale }, scores);
        let (sum, _) = scores.exponentiate(class);
        if scores.values()[class] > SURE * sum {
            return;
        }
        // The scores are now the gradient, times `sum`.
        scores.values()[class] -= sum;
        let (scale, width, mut sums) = (scale / sum, self.blank.len(), [0.0; LANES]);
        for &lanes in &scores.0 {
            sums = each(sums, lanes, |sum, value| sum + value * value);
            keep_loop();
        }
        let square = across(sums, |a, b| a + b) * scale * scale;
        for &feature in features {
            let total = &mut squares[feature as usize];
            *total += square;
            let step = schedule.rate * scale / total.sqrt();
            for (weights, &gradient) in
                self.rows[feature as usize * width..][..width].iter_mut().zip(&scores.0)
            {
                *weights = each(*weights, gradient, |weight, gradient| weight - step * gradient);
                keep_loop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn exp_is_right_to_five_digits(x in -30.0..=0.0_f32) {
            prop_assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-5);
        }
    }
}
