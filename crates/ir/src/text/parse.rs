//! Parses the text form line by line, and verifies the result.

use std::str::FromStr;

use cranelift_entity::{EntityRef, PrimaryMap};
use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{BinaryOp, Comparison, UnaryOp};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::FUNCTION_KEYWORDS;
use crate::{
    Block, BlockData, Constant, Edge, Function, Location, Module, Node, Op, Overflow, Terminator,
    Value, VerifyError,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("line {line}: cannot read `{text}`")]
    Syntax { line: usize, text: String },
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}

/// Lines that start with `//` are comments. Values and blocks may have any names that start with
/// `v` and `block`; everything else is numbered in the order of its declaration.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let mut parser = Parser::default();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if !line.is_empty() && !line.starts_with("//") && parser.line(line).is_none() {
            return Err(ParseError::Syntax { line: index + 1, text: line.into() });
        }
    }
    let mut module = parser.module;
    for function in module.functions.values_mut().filter(|it| it.blocks.is_empty()) {
        function.blocks.push(BlockData::default());
    }
    crate::verify(&module)?;
    module.functions.values_mut().for_each(Function::compact);
    Ok(module)
}

#[derive(Default)]
struct Parser<'a> {
    module: Module,
    values: FxHashMap<&'a str, Value>,
    blocks: FxHashMap<&'a str, Block>,
    current: Option<Block>,
    /// The rest of the line, last token first.
    tokens: Vec<&'a str>,
}

fn id<Id: EntityRef>(token: &str, prefix: &str) -> Option<Id> {
    let index: u32 = token.strip_prefix(prefix)?.parse().ok()?;
    (index < u32::MAX).then(|| Id::new(index as usize))
}

fn scalar(name: &str) -> Option<Scalar> {
    Scalar::ALL.into_iter().find(|ty| ty.name() == name)
}

fn declare<Id: EntityRef, T: DeserializeOwned>(
    items: &mut PrimaryMap<Id, T>,
    text: &str,
) -> Option<usize> {
    Some(items.push(ron::from_str(text).ok()?).index())
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Option<()> {
        if let Some((name, definition)) = line.split_once(" = ")
            && !name.contains([' ', ':'])
        {
            return self.declaration(name, definition);
        }
        let pieces = line.split_inclusive([' ', ',', ':', '(', ')', '=']).flat_map(|piece| {
            let (word, end) =
                piece.split_at(piece.trim_end_matches([' ', ',', ':', '(', ')', '=']).len());
            [word, end.trim_matches([' ', ','])]
        });
        self.tokens = pieces.filter(|token| !token.is_empty()).collect();
        self.tokens.reverse();
        if line.starts_with("block") {
            self.block_header()?
        } else {
            self.statement()?
        }
        self.tokens.is_empty().then_some(())
    }

    fn declaration(&mut self, name: &str, text: &str) -> Option<()> {
        let kind = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let interface = &mut self.module.interface;
        let index = match kind {
            "replaceable" => return text.parse().ok().map(|it| interface.replaceable = it),
            "signed" => return text.parse().ok().map(|signed| interface.signed = signed),
            "file" => {
                interface.files.push(ron::from_str(text).ok()?);
                interface.files.len() - 1
            }
            "type" => declare(&mut interface.types, text)?,
            "field" => declare(&mut interface.fields, text)?,
            "native" => declare(&mut interface.natives, text)?,
            "entry" => declare(&mut interface.entries, text)?,
            "site" => declare(&mut interface.sites, text)?,
            "const" => {
                let (align, digits) = text.split_once(' ').unwrap_or((text, ""));
                let pairs = (0..digits.len()).step_by(2).map(|at| digits.get(at..at + 2));
                let bytes =
                    pairs.map(|pair| u8::from_str_radix(pair?, 16).ok()).collect::<Option<_>>()?;
                self.module.constants.push(Constant { bytes, align: align.parse().ok()? }).index()
            }
            "fn" => {
                let mut words = text.splitn(3, ' ');
                let (keyword, result, name) = (words.next()?, words.next()?, words.next()?);
                (self.values, self.blocks, self.current) = Default::default();
                let function = Function {
                    name: ron::from_str(name).ok()?,
                    kind: FUNCTION_KEYWORDS.iter().find(|it| it.1 == keyword)?.0,
                    result: if result == "()" { None } else { Some(scalar(result)?) },
                    values: PrimaryMap::new(),
                    blocks: PrimaryMap::new(),
                    scopes: Vec::new(),
                };
                self.module.functions.push(function).index()
            }
            _ => return None,
        };
        (name[kind.len()..].parse() == Ok(index)).then_some(())
    }

    fn function(&mut self) -> Option<&mut Function> {
        self.module.functions.values_mut().next_back()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.tokens.pop()?.parse().ok()
    }

    fn typed(&mut self) -> Option<Scalar> {
        self.expect(":")?;
        scalar(self.tokens.pop()?)
    }

    /// A value that is never defined keeps no type, which the verifier refuses.
    fn named_value(&mut self, name: &'a str) -> Option<Value> {
        let function = self.module.functions.values_mut().next_back()?;
        let value = self.values.entry(name).or_insert_with(|| function.add(None, Op::Parameter));
        name.starts_with('v').then_some(*value)
    }

    fn definition(&mut self) -> Option<(Value, Scalar)> {
        let name = self.tokens.pop()?;
        Some((self.named_value(name)?, self.typed()?))
    }

    fn block(&mut self) -> Option<Block> {
        let name = self.tokens.pop().filter(|name| name.starts_with("block"))?;
        let function = self.module.functions.values_mut().next_back()?;
        Some(*self.blocks.entry(name).or_insert_with(|| function.blocks.push(BlockData::default())))
    }

    fn operand(&mut self) -> Option<Value> {
        let token = self.tokens.pop()?;
        let (ty, op) = match token {
            "instance" => (Scalar::Ptr, Op::Instance),
            "instance_bytes" => (Scalar::U64, Op::InstanceBytes),
            _ if token.starts_with('v') => return self.named_value(token),
            _ if let Some(field) = id(token, "field") => (Scalar::Ptr, Op::FieldAddress(field)),
            _ if let Some(constant) = id(token, "const") => {
                (Scalar::Ptr, Op::ConstAddress(constant))
            }
            _ => match self.typed()? {
                ty if ty.is_float() => (ty, Op::Const(ty.float_bits(token.parse().ok()?))),
                ty => (ty, Op::Const(token.parse::<i128>().ok()? as u64)),
            },
        };
        Some(self.function()?.add(ty, op))
    }

    fn operands_until(&mut self, end: Option<&str>) -> Option<Vec<Value>> {
        let mut operands = Vec::new();
        while self.tokens.last().copied() != end {
            operands.push(self.operand()?);
        }
        self.tokens.pop();
        Some(operands)
    }

    fn edge(&mut self) -> Option<Edge> {
        let block = self.block()?;
        let arguments = if self.eat("(") { self.operands_until(Some(")"))? } else { Vec::new() };
        Some(Edge { block, arguments })
    }

    fn site(&mut self) -> Option<crate::SiteId> {
        id(self.tokens.pop()?, "site")
    }

    fn block_header(&mut self) -> Option<()> {
        let block = self.block()?;
        self.current = Some(block);
        if self.eat("(") {
            while !self.eat(")") {
                let (value, ty) = self.definition()?;
                let function = self.function()?;
                function.values[value].ty = Some(ty);
                function.blocks[block].parameters.push(value);
            }
        }
        self.expect(":")
    }

    fn statement(&mut self) -> Option<()> {
        let block = self.current?;
        let (value, ty) = if self.tokens.last()?.starts_with('v') {
            let (value, ty) = self.definition()?;
            self.expect("=")?;
            (Some(value), Some(ty))
        } else {
            (None, None)
        };
        let mnemonic = self.tokens.pop()?;
        let rest = self.tokens.clone();
        if let Some(op) = self.instruction(mnemonic) {
            let function = self.function()?;
            let value = value.unwrap_or_else(|| function.add(None, Op::Parameter));
            function.values[value] = Node { ty, op, origin: Default::default() };
            function.blocks[block].body.push(value);
            return Some(());
        }
        (self.tokens, self.current) = (rest, None);
        self.function()?.blocks[block].terminator = self.terminator(mnemonic)?;
        value.is_none().then_some(())
    }

    fn instruction(&mut self, mnemonic: &str) -> Option<Op> {
        let (name, mode) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
        if let Some(&op) = BinaryOp::ALL.iter().find(|op| op.name() == name) {
            let (a, b) = (self.operand()?, self.operand()?);
            let overflow = match mode {
                "" => Overflow::Wrap,
                "fits" => Overflow::Never,
                "checked" => Overflow::Check(self.site()?),
                "overflows" => return Some(Op::Overflows { op, a, b }),
                _ => return None,
            };
            return Some(Op::Binary { op, a, b, overflow });
        }
        Some(match mnemonic {
            _ if let Some(&op) = UnaryOp::ALL.iter().find(|op| op.name() == mnemonic) => {
                Op::Unary { op, a: self.operand()? }
            }
            _ if let Some(&comparison) =
                Comparison::ALL.iter().find(|it| it.name() == mnemonic) =>
            {
                Op::Compare { comparison, a: self.operand()?, b: self.operand()? }
            }
            "cast" | "cast.fits" => Op::Cast { a: self.operand()?, fits: mode == "fits" },
            "bitcast" => Op::Bitcast { a: self.operand()? },
            "select" => Op::Select {
                condition: self.operand()?,
                then: self.operand()?,
                otherwise: self.operand()?,
            },
            "alloc" => Op::Alloc { bytes: self.number()?, align: self.number()? },
            "offset" => Op::Offset { base: self.operand()?, bytes: self.number()? },
            "index" => {
                Op::Index { base: self.operand()?, index: self.operand()?, stride: self.number()? }
            }
            "load" => Op::Load { address: self.operand()? },
            "store" => Op::Store { address: self.operand()?, value: self.operand()? },
            "copy" => {
                let (to, from) = (self.operand()?, self.operand()?);
                Op::Copy { to, from, bytes: self.number()?, align: self.number()? }
            }
            "fill" => {
                let (to, byte) = (self.operand()?, self.number()?);
                Op::Fill { to, byte, bytes: self.number()?, align: self.number()? }
            }
            "keep" => Op::Keep { address: self.operand()? },
            "assume" => Op::Assume { condition: self.operand()? },
            "check" => Op::Check { condition: self.operand()?, site: self.site()? },
            "disjoint" => {
                let (a, a_bytes) = (self.operand()?, self.operand()?);
                let (b, b_bytes) = (self.operand()?, self.operand()?);
                Op::Disjoint { a, a_bytes, b, b_bytes, site: self.site()? }
            }
            "call" => {
                let (target, arguments) = (self.tokens.pop()?, self.operands_until(None)?);
                match id(target, "fn") {
                    Some(callee) => Op::Call { callee, arguments },
                    None => Op::CallNative { native: id(target, "native")?, arguments },
                }
            }
            "yield" => Op::Yield,
            "step_argument" => Op::StepArgument(self.number()?),
            _ => return None,
        })
    }

    fn terminator(&mut self, mnemonic: &str) -> Option<Terminator> {
        Some(match mnemonic {
            "jump" => Terminator::Jump(self.edge()?),
            "branch" => Terminator::Branch {
                condition: self.operand()?,
                then: self.edge()?,
                otherwise: self.edge()?,
            },
            "switch" => {
                let (value, mut cases) = (self.operand()?, Vec::new());
                while !self.tokens.last()?.starts_with("block") {
                    let key = self.number::<i128>()? as u64;
                    self.expect("=")?;
                    cases.push((key, self.edge()?));
                }
                Terminator::Switch { value, cases, default: self.edge()? }
            }
            "loop" => {
                let (end, body, exit) = (self.operand()?, self.edge()?, self.edge()?);
                let max_passes = if self.eat("max") { Some(self.number()?) } else { None };
                let mut location = Location::default();
                if self.eat("at") {
                    let (file, line) = (self.number()?, self.number()?);
                    location =
                        Location { file, line, column: self.number()?, length: self.number()? };
                }
                Terminator::Loop { end, body, exit, max_passes, location }
            }
            "forever" => Terminator::Forever { body: self.edge()? },
            "continue" => Terminator::Continue(self.edge()?),
            "return" if self.tokens.is_empty() => Terminator::Return(None),
            "return" => Terminator::Return(Some(self.operand()?)),
            "unreachable" => Terminator::Unreachable,
            _ => return None,
        })
    }
}
