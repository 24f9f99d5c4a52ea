//! Large and awkward programs. Each would run for minutes or exhaust memory if some part of the
//! checker grew much faster than its input.

use libtest_mimic::Trial;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// Ten pigeons cannot have nine holes to themselves. The match says so, which takes long to show.
fn pigeonholes() -> String {
    const HOLES: usize = 9;
    let row = |set: &dyn Fn(usize, usize) -> &'static str| {
        let cells = (0..(HOLES + 1) * HOLES).map(|cell| set(cell / HOLES, cell % HOLES));
        format!("({}) => 0,\n", cells.collect::<Vec<_>>().join(", "))
    };
    let mut arms = String::new();
    for pigeon in 0..=HOLES {
        arms += &row(&|p, _| if p == pigeon { "false" } else { "_" });
        for (other, hole) in (0..pigeon).flat_map(|other| (0..HOLES).map(move |hole| (other, hole)))
        {
            arms +=
                &row(&|p, h| if h == hole && (p == pigeon || p == other) { "true" } else { "_" });
        }
    }
    format!("fn f(x) -> Word {{ match x {{ {arms} }} }}")
}

pub fn trials() -> impl Iterator<Item = Trial> {
    type Case = (&'static str, fn() -> String, Option<&'static str>);
    let cases: [Case; 11] = [
        (
            "statements",
            || {
                let body = lines(20_000, |n| format!("let x{} = x{n}.max({n}) + 1;", n + 1));
                format!("fn main() -> u32 {{ let x0 = 0; {body} x20000 }}")
            },
            None,
        ),
        (
            "waiting_methods",
            || {
                let body = lines(10_000, |n| format!("let x{} = same(x{n}.twice());", n + 1));
                let items =
                    "impl Word { fn twice(self) -> Word { self * 2 } } fn same<T>(x: T) -> T { x }";
                format!("{items} fn main() -> Word {{ let x0 = 1; {body} x10000 }}")
            },
            None,
        ),
        (
            "table",
            || format!("const T: [u16; 65536] = [{}];", lines(65_536, |n| format!("{n},"))),
            None,
        ),
        (
            "arms",
            || {
                format!(
                    "fn f(x: u16) -> Word {{ match x {{ {} }} }}",
                    lines(65_536, |n| format!("{n} => 1,"))
                )
            },
            None,
        ),
        ("heads", || lines(5_000, |n| format!("fn f({n}) -> Word {{ 1 }}")), Some("E0401")),
        (
            "call_chain",
            || lines(10_000, |n| format!("fn f{n}(x) -> u8 {{ f{}(x) }}", (n + 1) % 10_000)),
            Some("E0501"),
        ),
        (
            "constant_chain",
            || lines(3_000, |n| format!("const C{n} = C{} + 1;", n + 1)) + "const C3000 = 0;",
            None,
        ),
        (
            "doubling_types",
            || {
                let body = lines(200, |n| {
                    format!("let a{0} = (a{n}, a{n}); let b{0} = (b{n}, b{n});", n + 1)
                });
                format!("fn main() -> Word {{ let a0 = 1; let b0 = 2; {body} a200 == b200; a200 }}")
            },
            Some("E0301"),
        ),
        (
            "instances",
            || {
                let call = |n: usize, bit| format!("f{}::<2 * k + {bit}>()", n + 1);
                let functions = lines(40, |n| {
                    format!("fn f{n}<const k>() -> Word {{ {} + {} }}", call(n, 0), call(n, 1))
                });
                functions + "fn f40<const k>() -> Word { k } fn main() -> Word { f0::<0>() }"
            },
            Some("E0316"),
        ),
        (
            "errors",
            || format!("fn main() {{ {} }}", lines(20_000, |n| format!("let x{n} = y{n};"))),
            Some("E0509"),
        ),
        ("patterns", pigeonholes, Some("E0408")),
    ];
    cases.into_iter().map(|(name, source, last_code)| {
        crate::trial(format!("scale::{name}"), move || {
            let (_, diagnostics) = crate::check("large.plim", &source());
            assert_eq!(diagnostics.last().map(|diagnostic| diagnostic.code), last_code);
        })
    })
}
