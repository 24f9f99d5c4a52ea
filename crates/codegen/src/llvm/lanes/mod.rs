//! Loops in [`Lockstep`], written as vector code.
//!
//! A value is written when something first needs it: as a vector, or as the scalar of one lane,
//! which is how addresses are found. Lanes that a pass would not run are masked in every access to
//! memory and in every reduction, so what they compute is never seen.

mod bitwise;
mod memory;

use plimsoll_ir::{BinaryOp, Block, Comparison, Lockstep, Op, Scalar, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::{FunctionWriter, literal, type_name, write_phis};
use crate::text::{commas, put};

/// An operand with its type. Operators need both.
#[derive(Clone)]
struct Vector {
    element: &'static str,
    lanes: u32,
    name: String,
}

impl Vector {
    fn ty(&self) -> String {
        format!("<{} x {}>", self.lanes, self.element)
    }

    fn typed(&self) -> String {
        format!("{} {}", self.ty(), self.name)
    }

    /// How the name of an overloaded intrinsic spells its type.
    fn suffix(&self) -> String {
        let element = match self.element {
            "float" => "f32",
            "double" => "f64",
            "ptr" => "p0",
            integer => integer,
        };
        format!("v{}{element}", self.lanes)
    }
}

struct LaneWriter<'w, 'a> {
    writer: &'w mut FunctionWriter<'a>,
    shape: &'a Lockstep,
    counter: Value,
    /// The number of the pass in the first lane.
    done: String,
    /// The lanes that have a pass, unless all do.
    active: Option<Vector>,
    /// The values of the loop, and those of them that differ from lane to lane.
    own: FxHashSet<Value>,
    varying: FxHashSet<Value>,
    /// For each access that a branch leads to: its condition.
    conditions: FxHashMap<Value, Value>,
    /// For each parameter that gets what such a load gives: that load.
    merged: FxHashMap<Value, Value>,
    /// For each parameter that is a copy from the pass before: its source, and its first lane.
    delayed: FxHashMap<Value, (Value, String)>,
    vectors: FxHashMap<Value, Vector>,
    scalars: FxHashMap<(Value, u32), String>,
}

/// A parameter into which each pass folds a term.
struct Reduction {
    parameter: Value,
    op: BinaryOp,
    term: Value,
    /// Where present, the parameter is whether any term has one of these bits. They are the same in
    /// every pass, so they are tested once, at the end.
    mask: Option<Value>,
}

impl<'a> FunctionWriter<'a> {
    /// Writes the whole loop, and returns the blocks of its body.
    pub(super) fn write_in_lockstep(&mut self, header: Block, shape: &'a Lockstep) -> Vec<Block> {
        let function = self.function;
        let data = &function.blocks[header];
        let Terminator::Loop { end, body, exit, max_passes: Some(most), .. } = &data.terminator
        else {
            unreachable!("a loop in lock step is counted")
        };
        self.locate_loop(header);
        self.begin(header.to_string());
        let first = data.parameters.iter().map(|&it| (format!("%{it}.first"), function.ty(it)));
        write_phis(&mut self.code, &first.collect::<Vec<_>>(), &self.arrivals[header]);

        let (own, varying, conditions, merged, delayed, vectors, scalars) = Default::default();
        let (counter, done) = (data.parameters[0], "0".into());
        let mut lanes = LaneWriter {
            writer: self,
            shape,
            counter,
            done,
            active: None,
            own,
            varying,
            conditions,
            merged,
            delayed,
            vectors,
            scalars,
        };
        lanes.own.extend(&data.parameters);
        lanes.varying.extend(&data.parameters);
        let (blocks, next) = lanes.survey(body.block);
        let repeats = *most > shape.lanes.into();
        let reductions = lanes.sort(&data.parameters[1..], &next, repeats);
        let stores = blocks.iter().flat_map(|&block| &function.blocks[block].body);
        let stores: Vec<Value> =
            stores.copied().filter(|&it| matches!(function.op(it), Op::Store { .. })).collect();

        let count = lanes.writer.operand(*end);
        let totals = if repeats {
            lanes.repeat(header, (count, *most), &reductions)
        } else {
            lanes.once(&count, &reductions, &stores)
        };
        for (reduction, total) in reductions.iter().zip(totals) {
            lanes.finish(reduction, &total);
        }
        let exit = self.edge(exit);
        put!(self.code, "  br {exit}");
        blocks
    }
}

impl<'a> LaneWriter<'_, 'a> {
    fn op(&self, value: Value) -> &'a Op {
        self.writer.function.op(value)
    }

    fn ty(&self, value: Value) -> Scalar {
        self.writer.function.ty(value)
    }

    /// Walks the body. Returns its blocks, and what it hands to the next pass.
    fn survey(&mut self, mut block: Block) -> (Vec<Block>, Vec<Value>) {
        let (function, mut blocks, mut condition) = (self.writer.function, Vec::new(), None);
        loop {
            blocks.push(block);
            let data = &function.blocks[block];
            for &value in &data.body {
                let mut varies = false;
                function.op(value).for_each_operand(|it| varies |= self.varying.contains(&it));
                if let (Op::Load { .. } | Op::Store { .. }, Some(condition)) =
                    (function.op(value), condition)
                {
                    self.conditions.insert(value, condition);
                    varies = true;
                }
                self.own.insert(value);
                self.varying.extend(varies.then_some(value));
            }
            (block, condition) = match &data.terminator {
                Terminator::Branch { condition, then, .. } => (then.block, Some(*condition)),
                Terminator::Jump(edge) => {
                    for (&parameter, &load) in function.bound_by(edge).iter().zip(&edge.arguments) {
                        self.merged.insert(parameter, load);
                        self.own.insert(parameter);
                        self.varying.insert(parameter);
                    }
                    (edge.block, None)
                }
                Terminator::Continue(edge) => return (blocks, edge.arguments.clone()),
                other => unreachable!("{other:?} is not in a loop in lock step"),
            };
        }
    }

    fn sort(&mut self, parameters: &[Value], next: &[Value], repeats: bool) -> Vec<Reduction> {
        let mut reductions = Vec::new();
        for (&parameter, &next) in parameters.iter().zip(next) {
            match *self.op(next) {
                Op::Binary { op, a, b: term, .. } if a == parameter => {
                    let tested = self.tested_bits(term).filter(|_| op == BinaryOp::Or);
                    let (term, mask) =
                        tested.map_or((term, None), |(bits, mask)| (bits, Some(mask)));
                    reductions.push(Reduction { parameter, op, term, mask });
                }
                _ => {
                    let first = format!("%{parameter}.{}", if repeats { "now" } else { "first" });
                    self.delayed.insert(parameter, (next, first));
                }
            }
        }
        reductions
    }

    /// The two operands of a condition `(bits and mask) != 0`, whose mask does not vary.
    fn tested_bits(&self, condition: Value) -> Option<(Value, Value)> {
        let Op::Compare { comparison: Comparison::Ne, a, b: zero } = *self.op(condition) else {
            return None;
        };
        let Op::Binary { op: BinaryOp::And, a: bits, b: mask, .. } = *self.op(a) else {
            return None;
        };
        (self.writer.function.as_constant(zero) == Some(0) && !self.varying.contains(&mask))
            .then_some((bits, mask))
    }

    /// Writes passes that all fit in the lanes. Returns the terms of each reduction.
    fn once(&mut self, count: &str, reductions: &[Reduction], stores: &[Value]) -> Vec<Vector> {
        let lanes = self.shape.lanes;
        let mut last = (lanes - 1).to_string();
        if self.shape.partial {
            let idle = self.writer.temporary(format!("sub i64 64, {count}"));
            let mut bits = self.writer.temporary(format!("lshr i64 -1, {idle}"));
            if lanes < 64 {
                bits = self.writer.temporary(format!("trunc i64 {bits} to i{lanes}"));
            }
            self.active =
                Some(self.make("i1", lanes, format!("bitcast i{lanes} {bits} to <{lanes} x i1>")));
            last = self.writer.temporary(format!("sub i64 {count}, 1"));
        }
        let totals = reductions.iter().map(|it| self.terms(it, 1)).collect();
        self.hand_on_delayed(&last);
        self.store_all(stores);
        totals
    }

    /// Writes a loop that only reduces. Returns each reduction's totals, lane by lane.
    fn repeat(
        &mut self,
        header: Block,
        (count, most): (String, u64),
        reductions: &[Reduction],
    ) -> Vec<Vector> {
        let (lanes, from) = (self.shape.lanes, header);
        let count = self.writer.clamp(count, Scalar::U64, most);
        put!(self.writer.code, "  br label %{header}.pass");
        self.writer.begin(format!("{header}.pass"));
        // The phis need the types of what follows them.
        let before = std::mem::take(&mut self.writer.code);
        let mut phis = String::new();
        let mut phi = |name: &str, ty: &str, first: &str, next: &str| {
            put!(phis, "  {name} = phi {ty} [ {first}, %{from} ], [ {next}, %{header}.pass ]");
        };
        self.done = format!("%{header}.done");
        let mut totals = Vec::new();
        for reduction in reductions {
            let (terms, ty) = (
                self.terms(
                    reduction,
                    if reductions.len() <= 2 && self.shape.register_bytes < 64 { 4 } else { 2 },
                ),
                self.ty(reduction.term),
            );
            let so_far =
                Vector { name: format!("%{}.lanes", reduction.parameter), ..terms.clone() };
            let total = self.combine(reduction.op, ty, &so_far, &terms);
            phi(&so_far.name, &so_far.ty(), &neutral(reduction.op, ty), &total.name);
            totals.push(total);
        }
        for it in self.hand_on_delayed(&(lanes - 1).to_string()) {
            phi(
                &format!("%{it}.now"),
                type_name(self.ty(it)),
                &format!("%{it}.first"),
                &format!("%{it}"),
            );
        }
        self.writer.locate_loop(header);
        let (step, properties) = self.writer.advance(header, Scalar::U64, lanes);
        let next = self.writer.temporary(step);
        phi(&self.done, "i64", "0", &next);
        let more = self.writer.temporary(format!("icmp ult i64 {next}, {count}"));
        put!(
            self.writer.code,
            "  br i1 {more}, label %{header}.pass, label %{header}.end{properties}"
        );
        self.writer.code = before + &phis + &self.writer.code;
        self.writer.begin(format!("{header}.end"));
        totals
    }

    /// Gives each delayed parameter what it is after the pass in this lane, and returns them.
    fn hand_on_delayed(&mut self, last: &str) -> Vec<Value> {
        let mut parameters: Vec<Value> = self.delayed.keys().copied().collect();
        parameters.sort_unstable();
        for &parameter in &parameters {
            let source = self.vector(self.delayed[&parameter].0).typed();
            put!(self.writer.code, "  %{parameter} = extractelement {source}, i64 {last}");
        }
        parameters
    }

    /// A reduction's terms. Bits are folded down to so many registers at once, which takes fewest
    /// instructions. Sums are not, since LLVM finds dot products and the like only in whole vectors.
    fn terms(&mut self, &Reduction { op, term, .. }: &Reduction, registers: u32) -> Vector {
        let (mut terms, ty) = (self.vector(term), self.ty(term));
        if let Some(active) = &self.active {
            let choice = format!(
                "select {}, {}, {} {}",
                active.typed(),
                terms.typed(),
                terms.ty(),
                neutral(op, ty)
            );
            terms = self.like(&terms, choice);
        }
        // LLVM may put the total first in a chain of folds, and each pass then waits for all of it.
        let is_several = matches!(self.op(term), Op::Binary { op: BinaryOp::Or, .. });
        match registers {
            _ if op == BinaryOp::Add => terms,
            2.. if is_several && self.shape.register_bytes == 64 => terms,
            _ => self.fold(op, ty, &terms, registers),
        }
    }

    fn fold(&mut self, op: BinaryOp, ty: Scalar, terms: &Vector, registers: u32) -> Vector {
        // The lanes of a `bool` have no size of their own, and are most often those of an `i32`.
        let bytes = if ty == Scalar::Bool { 4 } else { ty.bytes() };
        let pieces = self.split(terms, registers * self.shape.register_bytes / bytes);
        pieces.into_iter().reduce(|a, b| self.combine(op, ty, &a, &b)).expect("a vector has lanes")
    }

    fn finish(&mut self, &Reduction { parameter, op, mask, .. }: &Reduction, totals: &Vector) {
        let ty = self.ty(parameter);
        let (name, mut totals) = (type_name(ty), totals.clone());
        if let Some(mask) = mask {
            totals = self.fold(op, self.ty(mask), &totals, 1);
            let (lanes, own) = (totals.lanes, self.scalar(mask, 0));
            let bits = self.splat(totals.element, lanes, &own);
            let common = self.combine(BinaryOp::And, self.ty(mask), &totals, &bits);
            totals = self.make("i1", lanes, format!("icmp ne {}, zeroinitializer", common.typed()));
        }
        let callee = format!("llvm.vector.reduce.{}.{}", operator(op, ty), totals.suffix());
        let total = self.writer.temporary(format!("call {name} @{callee}({})", totals.typed()));
        let both = combination(op, ty, (name, name), &format!("%{parameter}.first"), &total);
        put!(self.writer.code, "  %{parameter} = {both}");
    }

    fn combine(&mut self, op: BinaryOp, ty: Scalar, a: &Vector, b: &Vector) -> Vector {
        self.like(a, combination(op, ty, (&a.ty(), &a.suffix()), &a.name, &b.name))
    }

    fn make(&mut self, element: &'static str, lanes: u32, instruction: String) -> Vector {
        Vector { element, lanes, name: self.writer.temporary(instruction) }
    }

    fn like(&mut self, other: &Vector, instruction: String) -> Vector {
        self.make(other.element, other.lanes, instruction)
    }

    /// Picks lanes from two vectors of one type, numbered on from the first. An absent lane is not used.
    fn shuffle(
        &mut self,
        a: &Vector,
        b: &Vector,
        picks: impl Iterator<Item = Option<u32>>,
    ) -> Vector {
        let picks: Vec<String> =
            picks.map(|it| it.map_or("i32 poison".into(), |it| format!("i32 {it}"))).collect();
        let lanes = picks.len() as u32;
        let mask = format!("<{lanes} x i32> <{}>", commas(picks));
        self.make(a.element, lanes, format!("shufflevector {}, {}, {mask}", a.typed(), b.typed()))
    }

    /// Into pieces of at most so many lanes.
    fn split(&mut self, whole: &Vector, lanes: u32) -> Vec<Vector> {
        if whole.lanes <= lanes {
            return vec![whole.clone()];
        }
        let starts = (0..whole.lanes).step_by(lanes as usize);
        starts.map(|start| self.shuffle(whole, whole, (start..start + lanes).map(Some))).collect()
    }

    /// Pieces of one type, and a power of two of them, end to end.
    fn join(&mut self, pieces: &[Vector]) -> Vector {
        if let [only] = pieces {
            return only.clone();
        }
        let (low, high) = pieces.split_at(pieces.len() / 2);
        let (low, high) = (self.join(low), self.join(high));
        self.shuffle(&low, &high, (0..2 * low.lanes).map(Some))
    }

    fn splat(&mut self, element: &'static str, lanes: u32, scalar: &str) -> Vector {
        let first = self.make(
            element,
            1,
            format!("insertelement <1 x {element}> poison, {element} {scalar}, i64 0"),
        );
        self.shuffle(&first, &first, (0..lanes).map(|_| Some(0)))
    }

    fn vector(&mut self, value: Value) -> Vector {
        if let Some(known) = self.vectors.get(&value) {
            return known.clone();
        }
        let (ty, lanes) = (self.ty(value), self.shape.lanes);
        let element = type_name(ty);
        let vector = if let Some(bits) = self.writer.function.as_constant(value) {
            Vector { element, lanes, name: format!("splat ({element} {})", literal(ty, bits)) }
        } else if !self.varying.contains(&value) {
            let scalar = self.scalar(value, 0);
            self.splat(element, lanes, &scalar)
        } else if value == self.counter {
            let done = self.splat(element, lanes, &self.done.clone());
            let numbers = commas((0..lanes).map(|lane| format!("i64 {lane}")));
            self.like(&done, format!("add {}, <{numbers}>", done.typed()))
        } else if let Some(&load) = self.merged.get(&value) {
            self.vector(load)
        } else if let Some((source, first)) = self.delayed.get(&value).cloned() {
            let (source, first) = (self.vector(source), self.splat(element, lanes, &first));
            self.shuffle(&first, &source, (lanes - 1..2 * lanes - 1).map(Some))
        } else if let Op::Load { address } = *self.op(value) {
            self.load(value, address)
        } else if let Some(vector) = self.in_one_instruction(value).or_else(|| self.halved(value)) {
            vector
        } else {
            let name = self.compute(value, Some(lanes), |this, operand| this.vector(operand).name);
            Vector { element, lanes, name }
        };
        self.vectors.insert(value, vector.clone());
        vector
    }

    /// Nothing that it needs has been stored to yet, so it may load what a vector has.
    fn scalar(&mut self, value: Value, lane: u32) -> String {
        let lane = if self.varying.contains(&value) { lane } else { 0 };
        if !self.own.contains(&value) {
            return self.writer.operand(value);
        } else if let Some(known) = self.scalars.get(&(value, lane)) {
            return known.clone();
        }
        let is_load = matches!(self.op(value), Op::Load { .. });
        let may_be_idle =
            self.conditions.contains_key(&value) || (self.active.is_some() && lane > 0);
        let scalar = if value == self.counter {
            self.writer.temporary(format!("add i64 {}, {lane}", self.done))
        } else if *self.op(value) == Op::Parameter || (is_load && may_be_idle) {
            let vector = self.vector(value).typed();
            self.writer.temporary(format!("extractelement {vector}, i64 {lane}"))
        } else {
            self.compute(value, None, |this, operand| this.scalar(operand, lane))
        };
        self.scalars.insert((value, lane), scalar.clone());
        scalar
    }

    /// Writes an instruction as it is written elsewhere, on the operands that `name` gives.
    fn compute(
        &mut self,
        value: Value,
        lanes: Option<u32>,
        mut name: impl FnMut(&mut Self, Value) -> String,
    ) -> String {
        let mut operands = Vec::new();
        self.op(value).for_each_operand(|it| operands.push((it, name(self, it))));
        let writer = &mut *self.writer;
        writer.locate(writer.function.values[value].origin);
        (writer.lanes, writer.renamed) = (lanes, operands);
        let instruction = match *writer.function.op(value) {
            // The address of an idle lane may be anywhere, so these claim nothing.
            Op::Offset { base, bytes } => {
                format!("getelementptr i8, {}, i64 {bytes}", writer.typed(base))
            }
            Op::Index { base, index, stride } => {
                format!(
                    "getelementptr [{stride} x i8], {}, {}",
                    writer.typed(base),
                    writer.typed(index)
                )
            }
            Op::Cast { a, .. } if self.shape.unsaturated.contains(&value) => {
                let ty = writer.function.ty(value);
                let converted = writer.cast(a, ty, true);
                format!("freeze {} {}", writer.name(ty), writer.temporary(converted))
            }
            _ => writer.instruction(value).expect("an operand has a value"),
        };
        (writer.lanes, writer.renamed) = (None, Vec::new());
        writer.temporary(instruction)
    }
}

/// LLVM's name for the operator of a reduction.
fn operator(op: BinaryOp, ty: Scalar) -> String {
    let is_order = matches!(op, BinaryOp::Min | BinaryOp::Max);
    let sign = if !is_order {
        ""
    } else if ty.is_signed() {
        "s"
    } else {
        "u"
    };
    format!("{sign}{}", op.name())
}

/// That operator on two operands, of a type with this name and suffix.
fn combination(op: BinaryOp, ty: Scalar, (name, suffix): (&str, &str), a: &str, b: &str) -> String {
    match op {
        BinaryOp::Min | BinaryOp::Max => {
            format!("call {name} @llvm.{}.{suffix}({name} {a}, {name} {b})", operator(op, ty))
        }
        _ => format!("{} {name} {a}, {b}", op.name()),
    }
}

fn neutral(op: BinaryOp, ty: Scalar) -> String {
    format!(
        "splat ({} {})",
        type_name(ty),
        literal(ty, ty.wrap(plimsoll_ir::identity(op, ty) as u64))
    )
}
