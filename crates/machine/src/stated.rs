//! The facts of a request, with addresses for their names. Each must name something, and be needed.

use std::collections::{BTreeMap, BTreeSet};

use crate::image::Image;
use crate::{Assumption, Error, Facts, Request, analysis};

/// Facts about one instruction, or about all those of some kind in one function.
pub struct ByPlace<T> {
    /// Each with the name that the facts give it.
    instructions: BTreeMap<u64, (String, T)>,
    functions: BTreeMap<u64, (String, T)>,
}

impl<T: Clone> ByPlace<T> {
    fn new<'a, Given: 'a>(
        image: &Image,
        facts: impl IntoIterator<Item = (&'a String, &'a Given)>,
        value: impl Fn(&Given) -> Result<T, Error>,
    ) -> Result<Self, Error> {
        let mut found = ByPlace { instructions: BTreeMap::new(), functions: BTreeMap::new() };
        for (name, given) in facts {
            let (table, addresses) = match image.instructions_named(name) {
                Some(addresses) if addresses.is_empty() => {
                    return Err(Error::FactNamesNothing(name.clone()));
                }
                Some(addresses) => (&mut found.instructions, addresses),
                None => (&mut found.functions, functions(image, name)?),
            };
            let value = value(given)?;
            table.extend(
                addresses.into_iter().map(|address| (address, (name.clone(), value.clone()))),
            );
        }
        Ok(found)
    }

    pub fn get(&self, image: &Image, address: u64) -> Option<&(String, T)> {
        let in_function = || {
            let known = self.functions.range(..=address).next_back()?;
            (image.place_without_source(address).offset == address - known.0).then_some(known.1)
        };
        self.instructions.get(&address).or_else(in_function)
    }
}

/// The functions that a fact names.
pub fn functions(image: &Image, name: &str) -> Result<Vec<u64>, Error> {
    let mut found = image.functions_named(name);
    found.retain(|&address| image.code(address).is_some() || image.outside(address).is_some());
    found.extend(image.outside_named(name).filter(|_| found.is_empty()));
    if found.is_empty() { Err(Error::FactNamesNothing(name.into())) } else { Ok(found) }
}

/// Lets stated costs stand in for the functions that they name, unless the code shows more stack.
pub fn apply_costs(image: &mut Image, request: &Request) -> Result<(), Error> {
    let mut claims = Vec::new();
    for (name, cost) in &request.outside {
        let defined =
            image.functions_named(name).into_iter().filter(|&it| image.code(it).is_some());
        claims.extend(defined.filter_map(|address| Some((address, name, cost.stack_bytes?))));
    }
    let addresses: Vec<u64> = claims.iter().map(|claim| claim.0).collect();
    let found =
        if claims.is_empty() { Vec::new() } else { analysis::least_stacks(image, &addresses)? };
    if let Some(((_, name, _), least)) =
        claims.into_iter().zip(found).find(|it| it.1 > it.0.2.into())
    {
        return Err(Error::FactContradicted {
            name: name.clone(),
            why: format!("its code takes {least} bytes of stack"),
        });
    }
    request.cut.iter().chain(request.outside.keys()).for_each(|name| image.cut(name));
    for name in &request.facts.never_return {
        image.stops.extend(functions(image, name)?);
    }
    Ok(())
}

pub struct Stated {
    pub calls: ByPlace<BTreeSet<u64>>,
    pub loops: ByPlace<u64>,
    /// How many runs of each function may be under way at once.
    pub depths: BTreeMap<u64, u64>,
}

impl Stated {
    pub fn new(image: &Image, facts: &Facts) -> Result<Stated, Error> {
        let targets = |names: &Vec<String>| {
            let each = names.iter().map(|name| functions(image, name));
            Ok(each.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
        };
        let mut depths = BTreeMap::new();
        for (name, depth) in &facts.recursion {
            depths
                .extend(functions(image, name)?.into_iter().map(|address| (address, depth.get())));
        }
        Ok(Stated {
            calls: ByPlace::new(image, &facts.calls, targets)?,
            loops: ByPlace::new(image, &facts.loops, |passes| Ok(passes.get()))?,
            depths,
        })
    }

    pub fn targets(&self, image: &Image, call: u64) -> Option<&BTreeSet<u64>> {
        self.calls.get(image, call).map(|fact| &fact.1)
    }
}

/// The names of the facts that some figure rests on.
#[derive(Default)]
pub struct Used<'a> {
    pub calls: BTreeSet<&'a str>,
    pub loops: BTreeSet<&'a str>,
    pub recursive: BTreeSet<u64>,
    /// The functions that are reached, if an obstacle may hide others that facts speak of.
    pub seen_in_part: Option<BTreeSet<u64>>,
}

impl Used<'_> {
    /// Lists each fact as an assumption, and refuses one that was not needed.
    pub fn assumptions(&self, image: &Image, facts: &Facts) -> Result<Vec<Assumption>, Error> {
        let mut listed = Vec::new();
        let mut list = |name: &String, is_used: bool, lack, statement: String| {
            listed.push(Assumption::Stated(statement));
            let is_hidden = self.seen_in_part.as_ref().is_some_and(|seen| {
                functions(image, name).is_ok_and(|all| all.iter().all(|it| !seen.contains(it)))
            });
            if is_used || is_hidden {
                Ok(())
            } else {
                Err(Error::FactUnused { name: name.clone(), lack })
            }
        };
        for (name, targets) in &facts.calls {
            let statement = match &targets[..] {
                [] => format!("the unresolved calls at `{name}` never happen"),
                _ => format!(
                    "the unresolved calls at `{name}` go only to `{}`",
                    targets.join("`, `")
                ),
            };
            list(
                name,
                self.calls.contains(name.as_str()),
                "call that the code leaves unresolved",
                statement,
            )?;
        }
        for (name, passes) in &facts.loops {
            let statement = format!("the loops at `{name}` make at most {passes} passes");
            list(name, self.loops.contains(name.as_str()), "loop", statement)?;
        }
        for (name, depth) in &facts.recursion {
            let is_used = functions(image, name)?.iter().any(|it| self.recursive.contains(it));
            list(
                name,
                is_used,
                "recursion",
                format!("at most {depth} calls of `{name}` are under way at once"),
            )?;
        }
        Ok(listed)
    }
}
