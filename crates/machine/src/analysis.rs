//! One analysis: chooses the entries, builds their call graph, and turns it into a report.

use std::collections::{BTreeMap, BTreeSet};

use crate::firmware::{Firmware, Start};
use crate::graph::{Basis, Builder, Graph, Index, Stacks};
use crate::image::Image;
use crate::profile::Profiler;
use crate::program::{Callee, Failure, Program};
use crate::stated::{Stated, Used};
use crate::time::{Timer, Timing};
use crate::timing::Model;
use crate::walk::Location;
use crate::{
    Assumption, Entry, Error, Figure, LoopBound, Obstacle, OutsideCall, OutsideCost, Reason,
    Report, Request, Role, Scope, SystemStack, lift,
};

/// The most functions that are offered for a call whose targets are not known.
const MOST_CANDIDATES: usize = 32;

struct Root {
    symbol: String,
    start: Start,
    role: Role,
}

pub fn report(
    image: &Image,
    request: &Request,
    model: Option<Model>,
    lifter: Box<dyn lift::Lifter>,
) -> Result<Report, Error> {
    let stated = Stated::new(image, &request.facts)?;
    let mut program = Program::new(image, lifter);
    program.is_hasty = request.hasty;
    program.loads_wait = model.is_some_and(|model| model.wait_states > 0);
    program.assumptions.extend(model.iter().flat_map(Model::assumptions));
    let mut builder = Builder::new(&mut program, &stated);
    let wants_firmware = request.scope != Scope::Entries || request.facts.describe_firmware();
    let firmware =
        if wants_firmware { Firmware::find(&mut builder, &request.facts)? } else { None };
    let roots = roots(&mut builder, request, firmware.as_ref())?;
    let graph = builder.graph;
    let nodes =
        graph.reached(&roots.iter().map(|root| root.start.node).collect::<Vec<_>>(), |_| true);
    let add_up = |main_only| Stacks::new((&graph, &nodes), image, (request, &stated), main_only);
    let timer = Timer::new(image, request, &stated, late_callees(&graph, &nodes));
    let (profiler, address_taken) = Default::default();
    let mut analysis = Analysis {
        request,
        program,
        graph: &graph,
        stacks: add_up(false),
        timer,
        profiler,
        address_taken,
    };
    let mut assumptions = analysis.check_facts(&stated, &nodes)?;
    let entries: Vec<Entry> = roots.iter().map(|root| analysis.entry(root)).collect();
    if let Some((name, passes)) = analysis.timer.contradicted.take() {
        return Err(Error::FactContradicted {
            name,
            why: format!("a loop there makes {passes} passes"),
        });
    }
    let stacks =
        firmware.map_or_else(Vec::new, |firmware| analysis.system(&firmware, &add_up(true)));
    assumptions.extend([Assumption::MemorySafe, Assumption::CallingConvention]);
    assumptions.insert(if stacks.is_empty() {
        Assumption::NoInterrupts
    } else {
        Assumption::Nesting
    });
    assumptions.append(&mut analysis.program.assumptions);
    Ok(Report {
        code_bytes: image.code_bytes,
        entries,
        stacks,
        assumptions: assumptions.into_iter().collect(),
    })
}

/// The least that a function's stack bound can be, whatever the code that cannot be followed adds.
pub fn least_stacks(image: &Image, addresses: &[u64]) -> Result<Vec<u128>, Error> {
    let request = Request::default();
    let stated = Stated::new(image, &request.facts)?;
    let mut program = Program::new(image, lift::lifter(image.architecture, None)?);
    program.is_hasty = true;
    let mut builder = Builder::new(&mut program, &stated);
    let roots: Vec<Index> = addresses.iter().map(|&address| builder.entry(address)).collect();
    let graph = builder.graph;
    let stacks =
        Stacks::new((&graph, &graph.reached(&roots, |_| true)), image, (&request, &stated), false);
    Ok(roots.iter().map(|&root| stacks.of(root).bytes()).collect())
}

fn roots(
    builder: &mut Builder<'_, '_>,
    request: &Request,
    firmware: Option<&Firmware>,
) -> Result<Vec<Root>, Error> {
    let image = builder.program.image;
    let mut named: Vec<(String, u64)> = Vec::new();
    for name in &request.entries {
        let mut addresses = image.functions_named(name);
        addresses.retain(|&address| image.code(address).is_some());
        addresses.first().ok_or_else(|| Error::NoSuchEntry(name.clone()))?;
        named.extend(addresses.into_iter().map(|address| (name.clone(), address)));
    }
    let is_everything = request.scope == Scope::Everything;
    if is_everything || (named.is_empty() && firmware.is_none()) {
        named.extend(
            image.named_functions(!is_everything).map(|(name, address)| (name.into(), address)),
        );
    } else if request.scope == Scope::Firmware && firmware.is_some() {
        named.extend(image.function_named("main").map(|address| ("main".into(), address)));
    }
    if named.is_empty() && firmware.is_none() {
        named.extend(
            image.start.filter(|&it| image.code(it).is_some()).map(|it| (image.name(it), it)),
        );
    }
    let mut seen = BTreeSet::new();
    named.retain(|entry| seen.insert(entry.clone()));
    let function = |(symbol, address)| Root {
        symbol,
        start: Start::new(builder, address),
        role: Role::Function,
    };
    let mut roots: Vec<Root> = named.into_iter().map(function).collect();
    for (start, role) in firmware.into_iter().flat_map(Firmware::starts) {
        match roots.iter_mut().find(|root| root.start.address == start.address) {
            Some(root) => root.role = role,
            None => roots.push(Root { symbol: image.name(start.address), start, role }),
        }
    }
    Ok(roots)
}

/// For each call with targets that its function's walk could not give, all that any caller makes them.
fn late_callees(graph: &Graph, nodes: &[Index]) -> BTreeMap<u64, Vec<Callee>> {
    let mut late = BTreeMap::<u64, Vec<Callee>>::new();
    for (site, edge) in nodes.iter().flat_map(|&it| graph.nodes[it].edges()) {
        if let (Ok(callee), false) = (&graph.nodes[edge.to].body, edge.basis == Basis::Walk) {
            let known = late.entry(site.address).or_default();
            if known.iter().all(|other| other.address() != callee.address()) {
                known.push(callee.clone());
            }
        }
    }
    late
}

struct Analysis<'a> {
    request: &'a Request,
    program: Program<'a>,
    graph: &'a Graph,
    stacks: Stacks<'a>,
    timer: Timer<'a>,
    profiler: Profiler,
    address_taken: Option<BTreeSet<u64>>,
}

impl Analysis<'_> {
    /// Gives what the graph rests on.
    fn check_facts(&self, stated: &Stated, nodes: &[Index]) -> Result<BTreeSet<Assumption>, Error> {
        let (image, mut assumptions) = (self.program.image, BTreeSet::new());
        let mut used = Used { recursive: self.stacks.limited.clone(), ..Used::default() };
        let reached = || nodes.iter().map(|&it| &self.graph.nodes[it]);
        if reached().any(|node| node.body.is_err() || node.sites.iter().any(|it| it.is_unresolved))
        {
            used.seen_in_part = Some(reached().map(|node| node.address).collect());
        }
        for node in reached() {
            if let Ok(Callee::Outside(address)) = node.body {
                let name = image.name(address);
                let stops = format!("`{name}` does not return");
                assumptions
                    .extend(image.stops.contains(&address).then_some(Assumption::Stated(stops)));
                assumptions.extend(
                    self.request
                        .outside
                        .contains_key(&name)
                        .then_some(Assumption::OutsideCost(name)),
                );
            }
            if let Some(function) = node.function().filter(|_| !self.request.facts.loops.is_empty())
            {
                let headers = (0..function.nest.loops.len())
                    .map(|id| function.blocks[function.nest.first_block(id)].start);
                used.loops.extend(
                    headers.filter_map(|at| Some(stated.loops.get(image, at.address)?.0.as_str())),
                );
            }
            for site in node.sites.iter().filter(|site| site.is_stated) {
                let Some((name, targets)) = stated.calls.get(image, site.address) else { continue };
                used.calls.insert(name);
                if let Some(&omitted) = site.initial.difference(targets).next() {
                    let why = format!(
                        "the pointer that it calls through starts as `{}`",
                        image.name(omitted)
                    );
                    return Err(Error::FactContradicted { name: name.clone(), why });
                }
            }
            assumptions.extend(node.edges().filter_map(|(_, edge)| match edge.basis {
                Basis::Pointer => Some(Assumption::FollowedPointers),
                Basis::Formatter => Some(Assumption::Formatting),
                _ => None,
            }));
        }
        assumptions.extend(used.assumptions(image, &self.request.facts)?);
        Ok(assumptions)
    }

    fn obstacle(&mut self, failure: Failure, mut candidates: BTreeSet<u64>) -> Obstacle {
        let image = self.program.image;
        if candidates.is_empty() && failure.reason == Reason::UnresolvedCall {
            let all = self.address_taken.get_or_insert_with(|| self.program.address_taken());
            candidates.extend(all.iter().take(MOST_CANDIDATES + 1));
        }
        let has_more_candidates = candidates.len() > MOST_CANDIDATES;
        let candidates =
            candidates.iter().take(MOST_CANDIDATES).map(|&it| image.name(it)).collect();
        Obstacle { candidates, has_more_candidates, ..self.program.obstacle(failure) }
    }

    fn obstacles(&mut self, failures: BTreeMap<Failure, BTreeSet<u64>>) -> Vec<Obstacle> {
        failures
            .into_iter()
            .map(|(failure, candidates)| self.obstacle(failure, candidates))
            .collect()
    }

    /// A figure that leaves out the outside functions whose cost is not `given`.
    fn figure<'b>(
        &self,
        total: u128,
        outside: impl Iterator<Item = &'b u64>,
        given: fn(OutsideCost) -> Option<u64>,
    ) -> Figure {
        let names = outside.map(|&address| self.program.image.name(address));
        let mut unknown: Vec<String> =
            names.filter(|name| given(self.request.cost_of(name)).is_none()).collect();
        unknown.sort();
        Figure::new(total, unknown)
    }

    /// With `on_main`, only of the part that runs on a Cortex-M's main stack.
    fn stack_figure(&mut self, node: Index, on_main: Option<&Stacks<'_>>) -> Figure {
        let stacks = on_main.unwrap_or(&self.stacks);
        let (failures, stack) = (stacks.obstacles(node), stacks.of(node));
        match failures.is_empty() {
            true => self.figure(stack.bytes(), stack.outside.keys(), |given| given.stack_bytes),
            false => Figure::Unbounded(self.obstacles(failures)),
        }
    }

    fn system(&mut self, firmware: &Firmware, on_main: &Stacks<'_>) -> Vec<SystemStack> {
        let starts =
            firmware.starts().map(|(start, _)| (start.node, self.stack_figure(start.node, None)));
        let figures: BTreeMap<Index, Figure> = starts.collect();
        let on_main = self.stack_figure(firmware.reset.node, Some(on_main));
        let unnamed_tasks = firmware.unnamed_tasks.map(|it| (it, BTreeSet::new()));
        let obstacles = [firmware.failures.clone(), unnamed_tasks.into_iter().collect()]
            .map(|it| self.obstacles(it));
        firmware.stacks((self.program.image, &self.request.facts), on_main, obstacles, |node| {
            figures[&node].clone()
        })
    }

    fn entry(&mut self, &Root { ref symbol, start, role }: &Root) -> Entry {
        let (image, stack_bytes) = (self.program.image, self.stack_figure(start.node, None));
        let mut entry = Entry {
            symbol: symbol.clone(),
            role,
            instructions: stack_bytes.clone(),
            cycles: stack_bytes.clone(),
            stack_bytes,
            outside_calls: Vec::new(),
            deepest_path: Vec::new(),
            loops: Vec::new(),
            profile: None,
        };
        if matches!(&entry.stack_bytes, Figure::Unbounded(all) if all[0].reason != Reason::Overflow)
        {
            return entry;
        }
        let stack = self.stacks.of(start.node).clone();
        entry.deepest_path = self.stacks.deepest_path(start.node);
        let Ok(callee) = &self.graph.nodes[start.node].body else { return entry };
        let first = Location::Register(self.program.machine.arguments[0]);
        let instance = self.request.instances.get(symbol).map(|&bytes| (first, bytes));
        let timing = match stack.recursion {
            Some(address) => Timing::failing(Reason::RecursiveTime, address),
            None => self.timer.of_entry(callee, instance),
        };
        let cost = timing.cost.clone().unwrap_or_default();
        let outside_calls = stack.outside.iter().map(|(&address, &depth)| OutsideCall {
            symbol: image.name(address),
            stack_depth: u64::try_from(depth).unwrap_or(u64::MAX),
            most_calls: u64::try_from(cost.calls.get(&address).copied().unwrap_or(0))
                .ok()
                .filter(|_| timing.failures.is_empty()),
        });
        entry.outside_calls = outside_calls.collect();
        entry.outside_calls.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        let obstacles: Vec<Obstacle> =
            timing.failures.iter().map(|&failure| self.program.obstacle(failure)).collect();
        let time = |total, given| match obstacles.is_empty() {
            true => self.figure(total, stack.outside.keys(), given),
            false => Figure::Unbounded(obstacles.clone()),
        };
        entry.instructions = time(cost.instructions, |given| given.instructions);
        entry.cycles = match (self.request.core, timing.untimed) {
            (None, _) => Figure::without_place(Reason::NoTimingModel),
            (_, None) => time(cost.cycles, |given| given.cycles),
            (_, Some(address)) => Figure::Unbounded(vec![
                self.program.obstacle(Failure { reason: Reason::Untimed, address }),
            ]),
        };
        entry.loops = timing
            .loops
            .iter()
            .map(|(&header, &passes)| LoopBound { place: image.place(header), passes })
            .collect();
        if let (true, Callee::Inside(_, function)) = (self.request.profile, callee) {
            let bounded = [&entry.instructions, &entry.cycles].map(|it| it.own().is_some());
            entry.profile = Some(self.profiler.of(
                &self.program,
                (start.address, function),
                (&self.timer, &timing),
                bounded,
            ));
        }
        entry
    }
}
