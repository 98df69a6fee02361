//! Prediction by a sum of decision trees, which serves both random forests and boosting.

use crate::{Error, Result};

/// How many rows walk a tree together. A single row would stall at every split, on a branch that the
/// processor cannot predict.
pub const LANES: usize = 16;

/// A split or a leaf. A leaf has itself as both children, so a row that reaches it stays there.
#[derive(Clone, Copy, Debug)]
struct Node {
    column: u32,
    threshold: f32,
    children: [u32; 2],
}

/// Trees that are known to be safe to walk, wherever their arrays came from.
#[derive(Debug)]
pub struct Trees<'a> {
    nodes: Vec<Node>,
    roots: &'a [u32],
    values: &'a [f32],
    classes: usize,
}

impl<'a> Trees<'a> {
    /// `splits` has three numbers for each node: its column, its left child and its right child. A left child
    /// of 0 marks a leaf. `values` has each node's score for each class.
    pub fn new(
        roots: &'a [u32],
        splits: &[u32],
        thresholds: &[f32],
        values: &'a [f32],
        (columns, classes): (usize, usize),
    ) -> Result<Self> {
        let (splits, count) = (splits.as_chunks().0, thresholds.len());
        let node = |(at, (&[column, left, right], &threshold)): (u32, (&[u32; 3], &f32))| {
            if left == 0 {
                return Some(Node { column: 0, threshold, children: [at; 2] });
            }
            // Children come after their parent, so that every walk ends.
            let is_later = |child: u32| child > at && (child as usize) < count;
            let is_sound = is_later(left) && is_later(right) && (column as usize) < columns;
            is_sound.then_some(Node { column, threshold, children: [left, right] })
        };
        let fits = columns.min(classes) > 0
            && (splits.len(), values.len()) == (count, count * classes)
            && roots.iter().all(|&root| (root as usize) < count);
        match (0..).zip(splits.iter().zip(thresholds)).map(node).collect() {
            Some(nodes) if fits => Ok(Self { nodes, roots, values, classes }),
            _ => Err(Error::Input("the model's trees are damaged".into())),
        }
    }

    /// Walks [`LANES`] rows through every tree, and adds the leaves' scores to `scores`. If `scores` has
    /// fewer rows, the remaining lanes are ignored.
    ///
    /// `columns` holds each column's value in each row. A value above the threshold goes right.
    pub fn add(&self, columns: &[[f32; LANES]], scores: &mut [f64]) {
        for &root in self.roots {
            let (mut places, mut moved) = ([root; LANES], 1);
            while moved != 0 {
                moved = 0;
                for (lane, place) in places.iter_mut().enumerate() {
                    let node = &self.nodes[*place as usize];
                    let next =
                        node.children[usize::from(columns[node.column as usize][lane] > node.threshold)];
                    moved |= next ^ std::mem::replace(place, next);
                }
            }
            for (place, scores) in places.into_iter().zip(scores.chunks_exact_mut(self.classes)) {
                let leaf = &self.values[place as usize * self.classes..][..self.classes];
                scores.iter_mut().zip(leaf).for_each(|(score, &value)| *score += f64::from(value));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_refused() {
        assert!(Trees::new(&[0], &[0, 1, 1, 0, 1, 1], &[0.0; 2], &[0.0; 2], (1, 1)).is_err());
    }
}
