//! Counted loops, in a shape whose bound can be read off the machine code.
//!
//! A loop counts its passes from zero. Where their number is not a constant, it goes through a
//! real clamp to the loop's bound. An empty assembly statement on each side of the clamp stops
//! LLVM from deleting it on the strength of facts that leave no trace in the code.
//!
//! For an IR header `b`, the label `b` is before the loop, `b.test` is the header, `b.pass` starts
//! a pass and `b.next` ends one.

use plimsoll_ir::{Block, Origin, Scalar, Shape, Terminator};

use super::function::{FunctionWriter, literal, type_name, write_phis};
use super::module::{LOOP_AS_WRITTEN, LOOP_IN_LANES, Role};
use crate::text::put;

impl FunctionWriter<'_> {
    /// The type that counts passes: a register wide, unless there may be too many for that.
    fn counter_type(&self, max_passes: u64) -> Scalar {
        if max_passes <= i32::MAX as u64 { self.unit.size_type() } else { Scalar::U64 }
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
        put!(self.code, "  br label %{header}.test");

        self.begin(format!("{header}.test"));
        let phi = |ty: &str, first: &str, next: &str| {
            format!("phi {ty} [ {first}, %{header}.counted ], [ {next}.next, %{header}.next ]")
        };
        let done = format!("%{header}.done");
        put!(self.code, "  {done} = {}", phi(count, "0", &done));
        for &it in carried {
            let ty = type_name(self.function.ty(it));
            put!(self.code, "  %{it} = {}", phi(ty, &format!("%{it}.first"), &format!("%{it}")));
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
        put!(self.code, "  %{header}.done.next = {step}\n  br label %{header}.test{properties}");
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
        if is_plain || self.shape(header) == Some(&Shape::Capped) {
            step = barrier(&self.temporary(step), counter, "");
        }
        let wanted = match self.shape(header) {
            _ if is_plain || matches!(self.unit.role, Role::Helpers) => LOOP_AS_WRITTEN,
            Some(Shape::Small | Shape::Capped) => LOOP_AS_WRITTEN,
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
        if open_ended || max_passes == u64::MAX {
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
