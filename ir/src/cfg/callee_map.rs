//! A map whose keys are the nodes of a call graph.

use std::ops::{Index, IndexMut};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{Callee, FuncRef};

/// A value for each callee, which starts as the default.
#[derive(Clone, Debug, Default)]
pub struct CalleeMap<T: Clone + Default> {
    direct: SecondaryMap<FuncRef, T>,
    indirect: FxHashMap<Callee, T>,
    default: T,
}

impl<T: Clone + Default> Index<Callee> for CalleeMap<T> {
    type Output = T;

    fn index(&self, callee: Callee) -> &T {
        match callee {
            Callee::Direct(func) => &self.direct[func],
            Callee::Indirect(..) => self.indirect.get(&callee).unwrap_or(&self.default),
        }
    }
}

impl<T: Clone + Default> IndexMut<Callee> for CalleeMap<T> {
    fn index_mut(&mut self, callee: Callee) -> &mut T {
        match callee {
            Callee::Direct(func) => &mut self.direct[func],
            Callee::Indirect(..) => self.indirect.entry(callee).or_default(),
        }
    }
}
