//! Every operator on every type, with operands in slots and as constants, at the edge values.

use plimsoll_ir::{BinaryOp, Comparison, Scalar, UnaryOp};

use crate::harness::{Case, Words};

fn edges(ty: Scalar) -> Vec<u64> {
    if ty.is_float() {
        return [0.0, -1.5, 3.0, 3e9, -1e30, f64::INFINITY, f64::NAN]
            .map(|it| ty.float_bits(it))
            .into();
    }
    let numbers = [0, 1, -1, 3, ty.bits().into(), ty.least(), ty.greatest(), ty.greatest() / 2 + 1];
    let mut edges: Vec<u64> = numbers.map(|it| ty.wrap(it as u64)).into();
    edges.sort_unstable();
    edges.dedup();
    edges
}

fn literal(ty: Scalar, bits: u64) -> String {
    if ty.is_float() {
        format!("{:?}:{ty}", ty.float(bits))
    } else {
        format!("{}:{ty}", ty.number(bits))
    }
}

fn types() -> impl Iterator<Item = Scalar> {
    Scalar::ALL.into_iter().filter(|&ty| ty != Scalar::Ptr)
}

/// Runs code that defines `vr` from `va` and `vb`. The result is stored as a whole slot, so that
/// bits that are not canonical show, and a NaN is stored as 7.
fn agree(ty: Scalar, result: Scalar, code: &str, seconds: &[u64]) {
    let widen = match result {
        Scalar::F32 | Scalar::F64 => {
            format!("vn: bool = ne vr, vr\nvs: {result} = select vn, 7.0:{result}, vr")
        }
        Scalar::U64 => "vs: i64 = cast vr".into(),
        _ => "vs: u64 = cast vr".into(),
    };
    let load = format!("va: {ty} = load vw\nvp: ptr = offset vw, 8\nvb: {ty} = load vp");
    let pairs = edges(ty).into_iter().flat_map(|a| seconds.iter().map(move |&b| (a, b)));
    let inputs = pairs.map(|(a, b)| -> Words { [a, b, 0, 0, 0, 0, 0, 0] });
    Case::main(&format!("{load}\n{code}\n{widen}\nstore vw, vs\nreturn")).agree(inputs);
}

/// `code` has `#` for the two operands.
fn agree_in_every_form(ty: Scalar, result: Scalar, code: &str, seconds: &[u64]) {
    agree(ty, result, &code.replace('#', "va, vb"), seconds);
    for &constant in seconds {
        agree(ty, result, &code.replace('#', &format!("va, {}", literal(ty, constant))), &[0]);
    }
    agree(ty, result, &code.replace('#', &format!("{}, vb", literal(ty, edges(ty)[1]))), seconds);
}

#[test]
fn binary_operators() {
    for (ty, &op) in types().flat_map(|ty| BinaryOp::ALL.iter().map(move |op| (ty, op))) {
        let (name, mut seconds) = (op.name(), edges(ty));
        seconds.retain(|&b| b != 0 || !op.is_division());
        if op.accepts(ty) {
            agree_in_every_form(ty, ty, &format!("vr: {ty} = {name} #"), &seconds);
        }
        if ty.is_integer() && matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) {
            agree_in_every_form(ty, ty, &format!("vr: {ty} = {name}.checked #, site1"), &seconds);
            agree(ty, Scalar::Bool, &format!("vr: bool = {name}.overflows va, vb"), &seconds);
        }
        if op == BinaryOp::Mul && op.accepts(ty) {
            agree(ty, ty, &format!("vm: {ty} = mul va, vb\nvr: {ty} = add vb, vm"), &seconds);
        }
    }
}

#[test]
fn comparisons_as_values_checks_and_branches() {
    let uses = [
        "vr: bool = and vc, vc",
        "check vc, site0\nvr: bool = not vc",
        "vr: bool = not vc\ncheck vr, site0",
        "branch vc, block1, block2\nblock1:\nstore vp, 1:u8\njump block2\nblock2:\nvr: bool = not vc",
        "vr: bool = not vc\nbranch vr, block1, block2\nblock1:\nstore vp, 1:u8\njump block2\nblock2:",
    ];
    for ty in [Scalar::I8, Scalar::I64, Scalar::U32, Scalar::U64, Scalar::F32, Scalar::F64] {
        for (comparison, rest) in Comparison::ALL.iter().flat_map(|it| uses.map(|rest| (it, rest)))
        {
            let code = format!("vc: bool = {} #\n{rest}", comparison.name());
            agree_in_every_form(ty, Scalar::Bool, &code, &edges(ty)[2..]);
        }
    }
}

#[test]
fn operations_that_share_an_instruction() {
    for ty in types().filter(|&ty| ty != Scalar::Bool) {
        let mut sequences = vec![format!("vm: {ty} = mul va, vb\nvr: {ty} = sub vb, vm")];
        for comparison in Comparison::ALL.iter().map(|it| it.name()) {
            sequences.push(format!("vc: bool = {comparison} va, vb\nvr: {ty} = select vc, va, vb"));
        }
        if ty.is_integer() {
            let all = literal(ty, ty.wrap(!0));
            sequences.extend([
                format!("vm: {ty} = shr va, 3:{ty}\nvr: {ty} = and vm, 23:{ty}"),
                format!("vm: {ty} = shr va, 3:{ty}\nvr: {ty} = and vm, {all}"),
                format!("vm: {ty} = shr va, 67:{ty}\nvr: {ty} = xor vm, vb"),
                format!("vm: {ty} = shl va, 5:{ty}\nvr: {ty} = xor vb, vm"),
                format!("vm: {ty} = max va, 2:{ty}\nvr: {ty} = min vm, 9:{ty}"),
            ]);
        }
        sequences.iter().for_each(|code| agree(ty, ty, code, &edges(ty)));
    }
}

#[test]
fn branches_on_and_and_or() {
    for [inner, outer] in [["and", "and"], ["and", "or"], ["or", "and"], ["or", "or"]] {
        let code = format!(
            "vc: bool = lt va, vb\nvd: bool = gt va, 0:i8\nve: bool = ne vb, 3:i8
             vf: bool = {inner} vc, vd\nvg: bool = {outer} vf, ve
             branch vg, block1(va), block1(7:i8)\nblock1(vr: i8):"
        );
        agree(Scalar::I8, Scalar::I8, &code, &edges(Scalar::I8));
    }
}

#[test]
fn unary_operators_and_conversions() {
    for ty in types() {
        for op in UnaryOp::ALL.iter().filter(|op| op.accepts(ty)) {
            agree(ty, ty, &format!("vr: {ty} = {} va", op.name()), &[0]);
        }
        let targets = types()
            .filter(|&to| to != ty && (to.is_integer() || to.is_float() && ty != Scalar::Bool));
        for to in targets {
            agree(ty, to, &format!("vr: {to} = cast va"), &[0]);
            if to.bytes() == ty.bytes() && to.is_float() != ty.is_float() {
                agree(ty, to, &format!("vr: {to} = bitcast va"), &[0]);
            }
        }
    }
}
