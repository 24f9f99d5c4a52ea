//! What costing a function's time will need of its walk. The rest is dropped.

use std::collections::BTreeSet;

use super::{Location, Walker};
use crate::program::Callee;
use crate::value::Atom;

impl Walker<'_, '_> {
    /// Keeps only the terms that costing the function's time can ask about.
    pub(super) fn drop_spent_terms(&mut self) {
        let (mut values, mut atoms, mut points) = (Vec::new(), Vec::new(), Vec::new());
        for visit in self.visits.iter().flatten() {
            values.extend(visit.condition);
            if let Some(call) = &visit.call {
                let passed = call.arguments.iter().chain(&call.pointers).flatten();
                points.extend(passed.clone().next().map(|_| call.known));
                values.extend(passed.map(|it| it.1));
            }
            values.extend(visit.distant_loads.iter().map(|load| load.from));
            points.extend(visit.distant_loads.iter().map(|load| load.known));
            #[cfg(test)]
            {
                values.extend(&visit.start.0);
                points.push(visit.start.1);
            }
        }
        for passes in self.passes.iter().flatten() {
            values.extend(passes.varying.iter().flat_map(|it| [it.first, it.next]));
            atoms.extend(passes.varying.iter().map(|it| it.atom).chain([passes.count]));
            points.extend(passes.on_repeat.into_iter().chain([passes.on_entry]));
        }
        points.into_iter().for_each(|known| self.facts.need(known, &mut atoms));
        self.terms.retain(&values, atoms, &mut self.facts);
    }

    pub(super) fn inputs_to_loads(&self) -> Vec<(Location, Atom)> {
        let visits = || self.visits.iter().flatten();
        let loads = visits().flat_map(|visit| &visit.distant_loads).map(|load| load.from);
        let calls = visits().filter_map(|visit| visit.call.as_ref());
        let passed = calls.flat_map(|call| call.pointers.iter().flatten().map(|it| it.1));
        let support = self
            .terms
            .support(loads.chain(passed).flat_map(|val| self.terms[val].atoms()), Atom(0));
        self.frame.inputs().filter(|input| support.contains(&input.1)).collect()
    }

    /// The inputs that a branch or a callee's time depends on, and whether there are any loops.
    pub(super) fn inputs_to_time(&self) -> (Vec<(Location, Atom)>, bool) {
        let calls = || self.visits.iter().flatten().filter_map(|visit| visit.call.as_ref());
        let has_loops = !self.nest.loops.is_empty()
            || calls().flat_map(|call| &call.callees).any(Callee::has_loops);
        if !has_loops {
            return (Vec::new(), false);
        }
        let conditions = self.visits.iter().flatten().filter_map(|visit| visit.condition);
        let arguments =
            calls().flat_map(|call| call.arguments.iter().flatten().map(|argument| argument.1));
        let firsts = self
            .passes
            .iter()
            .flatten()
            .flat_map(|passes| passes.varying.iter().map(|varying| varying.first));
        let roots: BTreeSet<Atom> = conditions
            .chain(arguments)
            .chain(firsts)
            .flat_map(|val| self.terms[val].atoms())
            .collect();
        let support = self.terms.support(roots, Atom(0));
        let is_flag = |location| matches!(location, Location::Register(reg) if reg.0 >= self.machine.first_flag);
        let inputs =
            self.frame.inputs().filter(|input| !(self.program.is_hasty && is_flag(input.0)));
        (inputs.filter(|input| support.contains(&input.1)).collect(), true)
    }
}
