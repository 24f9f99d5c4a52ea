//! The call graph of a module.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use crate::{FuncId, Module, Op};

impl Module {
    /// The functions that `roots` reach, each after its callees.
    pub fn callees_first_from(&self, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
        let mut order = Vec::new();
        let mut seen = EntitySet::new();
        let mut stack: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        stack.reverse();
        while let Some((function, finished)) = stack.pop() {
            if finished {
                order.push(function);
            } else if seen.insert(function) {
                stack.push((function, true));
                stack.extend(self.functions[function].callees().map(|callee| (callee, false)));
            }
        }
        order
    }

    /// Every function, each after its callees.
    pub fn callees_first(&self) -> Vec<FuncId> {
        self.callees_first_from(self.functions.keys())
    }

    /// Keeps only the functions that an entry reaches, and renumbers them.
    pub fn remove_unused_functions(&mut self) {
        let roots = self.interface.entries.values().map(|entry| entry.function);
        let mut used = EntitySet::new();
        used.extend(self.callees_first_from(roots));

        let mut new_id: SecondaryMap<FuncId, Option<FuncId>> = SecondaryMap::new();
        let mut kept = PrimaryMap::new();
        for (id, function) in std::mem::take(&mut self.functions) {
            if used.contains(id) {
                new_id[id] = Some(kept.push(function));
            }
        }
        for node in kept.values_mut().flat_map(|function| function.values.values_mut()) {
            if let Op::Call { callee, .. } = &mut node.op {
                // A call that no block lists may name a function that is gone.
                *callee = new_id[*callee].unwrap_or(*callee);
            }
        }
        for entry in self.interface.entries.values_mut() {
            entry.function = new_id[entry.function].expect("entries are the roots");
        }
        self.functions = kept;
    }
}
