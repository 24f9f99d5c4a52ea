//! Counted loops, in a shape whose bound can be read off the machine code.
//!
//! A loop counts its passes from zero. Where their number is not a constant, it goes through a
//! real clamp to the loop's bound. An empty assembly statement on each side of the clamp stops
//! LLVM from deleting it on the strength of facts that leave no trace in the code.
//!
//! For an IR header `b`, the label `b` is before the loop, `b.test` is the header, `b.pass` starts
//! a pass and `b.next` ends one.
//!
//! The analyser follows no counter that takes two registers. So a loop that needs one also runs in
//! laps of a fixed length, with a register for each count: `b.lap` starts one and `b.lapped` ends it.

use plimsoll_ir::{Block, Origin, Scalar, Shape, Terminator};

use super::function::{FunctionWriter, literal, type_name, write_phis};
use super::module::{LOOP_AS_WRITTEN, LOOP_IN_LANES, LOOP_NOT_VECTORISED, Role};
use crate::text::put;

impl FunctionWriter<'_> {
    /// The type that counts passes: a register wide, unless there may be too many for that.
    fn counter_type(&self, max_passes: u64) -> Scalar {
        if max_passes <= u32::MAX.into() { self.unit.size_type() } else { Scalar::U64 }
    }

    /// For a loop that runs in laps, both their length and their number.
    fn laps(&self, max_passes: u64) -> Option<u32> {
        let is_wide = self.counter_type(max_passes) != self.unit.size_type();
        u32::try_from(max_passes.isqrt() + 1).ok().filter(|_| is_wide && self.unit.has_instance())
    }

    /// Counting and testing belong to the line of the loop itself.
    pub(super) fn locate_loop(&mut self, header: Block) {
        let data = &self.function.blocks[header];
        if let Terminator::Loop { location, .. } = data.terminator {
            self.locate(Origin { line: location.line, ..data.origin });
        }
    }

    pub(super) fn open_loop(&mut self, header: Block) {
        let data = &self.function.blocks[header];
        let Terminator::Loop { end, body, exit, max_passes, .. } = &data.terminator else { return };
        let max_passes = max_passes.expect("a placed program has only bounded loops");
        let counter = self.counter_type(max_passes);
        let (index, carried) = (data.parameters[0], &data.parameters[1..]);
        let ty = self.function.ty(index);
        let (own, count) = (type_name(ty), type_name(counter));

        self.locate_loop(header);
        self.begin(header.to_string());
        let first =
            data.parameters.iter().map(|&it| (format!("%{it}.first"), self.function.ty(it)));
        write_phis(&mut self.code, &first.collect::<Vec<_>>(), &self.arrivals[header]);
        let (start, end) = (format!("%{index}.first"), self.operand(*end));
        let less = if ty.is_signed() { "slt" } else { "ult" };
        let runs = self.temporary(format!("icmp {less} {own} {start}, {end}"));
        let wide = Scalar::integer(8, ty.is_signed());
        let from = self.resize(start.clone(), ty, wide);
        put!(self.code, "  br i1 {runs}, label %{header}.runs, label %{header}.counted");

        self.begin(format!("{header}.runs"));
        let distance = self.temporary(format!("sub {own} {end}, {start}"));
        let passes = self.resize(distance, Scalar::integer(ty.bytes(), false), counter);
        let some = self.clamp(passes, counter, max_passes);
        put!(self.code, "  br label %{header}.counted");
        self.begin(format!("{header}.counted"));
        let passes =
            self.temporary(format!("phi {count} [ 0, %{header} ], [ {some}, %{header}.runs ]"));

        let done = format!("%{header}.done");
        let of_parameter = |&it| (format!("%{it}"), self.function.ty(it), format!("%{it}.first"));
        let mut variables = vec![(done.clone(), counter, "0".to_owned())];
        variables.extend(carried.iter().map(of_parameter));
        if self.laps(max_passes).is_some() {
            self.open_lap(header, &mut variables);
        }
        let before = self.label.clone();
        put!(self.code, "  br label %{header}.test");
        self.begin(format!("{header}.test"));
        for (name, ty, first) in variables {
            let ways = format!("[ {first}, %{before} ], [ {name}.next, %{header}.next ]");
            put!(self.code, "  {name} = phi {} {ways}", type_name(ty));
        }
        // The index stays between its start and the end, so it fits its own type.
        let exact = match ty.is_signed() {
            true if max_passes <= i64::MAX as u64 => "nsw",
            true => "",
            false => "nuw",
        };
        let advance = self.resize(done.clone(), counter, Scalar::U64);
        let position = self.temporary(format!("add {exact} i64 {from}, {advance}"));
        let narrow = if ty == wide { "bitcast".into() } else { format!("trunc {exact}") };
        put!(self.code, "  %{index} = {narrow} i64 {position} to {own}");
        let more = self.temporary(format!("icmp ult {count} {done}, {passes}"));
        let exit = self.edge(exit);
        put!(self.code, "  br i1 {more}, label %{header}.pass, {exit}");

        self.begin(format!("{header}.pass"));
        let body = self.edge(body);
        put!(self.code, "  br {body}");
    }

    pub(super) fn close_loop(&mut self, header: Block) {
        let data = &self.function.blocks[header];
        let Terminator::Loop { max_passes: Some(max_passes), .. } = data.terminator else { return };
        let counter = self.counter_type(max_passes);
        let next =
            data.parameters[1..].iter().map(|&it| (format!("%{it}.next"), self.function.ty(it)));
        let next: Vec<_> = next.collect();

        self.locate_loop(header);
        self.begin(format!("{header}.next"));
        if self.continues[header].is_empty() {
            for (name, ty) in next {
                put!(self.code, "  {name} = freeze {} poison", type_name(ty));
            }
        } else {
            write_phis(&mut self.code, &next, &self.continues[header]);
        }
        let (step, properties) = self.advance(header, counter, 1);
        put!(self.code, "  %{header}.done.next = {step}");
        match self.laps(max_passes) {
            Some(laps) => self.close_lap(header, laps),
            None => put!(self.code, "  br label %{header}.test{properties}"),
        }
    }

    /// Each variable has a name, a type and its first value, which becomes that of the lap.
    fn open_lap(&mut self, header: Block, variables: &mut Vec<(String, Scalar, String)>) {
        put!(self.code, "  br label %{header}.lap");
        self.begin(format!("{header}.lap"));
        let ways = |first: &str, name: &str| {
            format!("[ {first}, %{header}.counted ], [ {name}.next, %{header}.lapped ]")
        };
        put!(self.code, "  %{header}.laps = phi i32 {}", ways("0", &format!("%{header}.laps")));
        for (name, ty, first) in variables.iter_mut() {
            put!(self.code, "  {name}.lap = phi {} {}", type_name(*ty), ways(first, name));
            *first = format!("{name}.lap");
        }
        // LLVM copies no block that is convergent, so the laps keep a header of their own.
        let zero =
            self.temporary("call i32 asm sideeffect \"\", \"=r,0\"(i32 0) convergent".into());
        variables.push((format!("%{header}.paces"), Scalar::U32, zero));
    }

    fn close_lap(&mut self, header: Block, laps: u32) {
        for (count, again, over) in [("paces", "test", "lapped"), ("laps", "lap", "spent")] {
            let more = self.temporary(format!("add i32 %{header}.{count}, 1"));
            put!(self.code, "  %{header}.{count}.next = {}", barrier(&more, Scalar::U32, ""));
            let limit = literal(Scalar::U32, laps.into());
            let goes_on = self.temporary(format!("icmp ult i32 %{header}.{count}.next, {limit}"));
            put!(self.code, "  br i1 {goes_on}, label %{header}.{again}, label %{header}.{over}");
            self.begin(format!("{header}.{over}"));
        }
        // The loop ends before its laps do.
        self.terminator(&Terminator::Unreachable);
    }

    /// The instruction that counts so many more passes, and the properties of the way back.
    pub(super) fn advance(
        &mut self,
        header: Block,
        counter: Scalar,
        passes: u32,
    ) -> (String, String) {
        let mut step = format!("add nuw {} %{header}.done, {passes}", type_name(counter));
        let is_plain = self.unit.plain.contains(self.id)
            || matches!(self.function.blocks[header].terminator,
                Terminator::Loop { location, .. } if self.unit.plain_loops.contains(&location));
        if is_plain || (self.unit.boundable && self.shape(header) == Some(&Shape::Capped)) {
            step = barrier(&self.temporary(step), counter, "");
        }
        let wanted = match self.shape(header) {
            _ if is_plain || matches!(self.unit.role, Role::Helpers) => LOOP_AS_WRITTEN,
            Some(Shape::Small | Shape::Capped) => LOOP_AS_WRITTEN,
            Some(Shape::Scalar) => LOOP_NOT_VECTORISED,
            Some(Shape::Lockstep(_)) => LOOP_IN_LANES,
            _ => return (step, String::new()),
        };
        let number = self.output.next_loop;
        self.output.next_loop -= 1;
        put!(self.output.text, "!{number} = distinct !{{!{number}, {wanted}}}");
        (step, format!(", !llvm.loop !{number}"))
    }

    /// `passes` again, which is at most `max_passes`, in a form that shows as much.
    pub(super) fn clamp(&mut self, passes: String, counter: Scalar, max_passes: u64) -> String {
        // A prelude loop over a slice is bounded by each caller's length.
        let open_ended = !self.unit.has_instance() && max_passes > u64::from(u16::MAX);
        if open_ended || !self.unit.boundable || i128::from(max_passes) == counter.greatest() {
            return passes;
        }
        let (ty, most) = (type_name(counter), literal(counter, max_passes));
        let hidden = self.temporary(barrier(&passes, counter, ""));
        let clamped =
            self.temporary(format!("call {ty} @llvm.umin.{ty}({ty} {hidden}, {ty} {most})"));
        // Told that it is not zero, LLVM would drop the one test that shows as much.
        let range = format!("range({ty} 0, {})", literal(counter, max_passes + 1));
        let kept = self.temporary(barrier(&clamped, counter, &range));
        // Inlining and unrolling may yet make the number a constant, which needs no clamp.
        let is_constant = self.temporary(format!("call i1 @llvm.is.constant.{ty}({ty} {passes})"));
        let count = self.temporary(format!("select i1 {is_constant}, {ty} {passes}, {ty} {kept}"));
        // This gives back what the clamp hides. Assuming it of the index would slow every pass.
        let no_more = self.temporary(format!("icmp ule {ty} {count}, {passes}"));
        put!(self.code, "  call void @llvm.assume(i1 {no_more})");
        count
    }
}

/// An instruction that gives `value` and no machine code, and that LLVM cannot see through.
fn barrier(value: &str, ty: Scalar, attributes: &str) -> String {
    let ty = type_name(ty);
    format!(
        "call {attributes} {ty} asm \"\", \"=r,0\"({ty} {value}) nounwind willreturn memory(none)"
    )
}
