//! The time and memory of an audit, for a tenth of a megabyte of code and for ten times as much.

use std::process::Command;

use plimsoll_trace::run;

use crate::toolchain::M4_PICOLIBC;
use crate::{Report, plimsoll};

/// Functions that each have an array, a loop, a `switch` and two calls, and a `main` that calls all.
fn generated(count: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let function = |index: usize| {
        let [a, b, c, d, e, f] = [(); 6].map(|()| rng.u32(3..4000));
        let length = rng.u32(4..40);
        let [first, second] = [(); 2].map(|()| match index % 40 {
            0 => "x".into(),
            _ => format!(
                "f{}(y + {}, p)",
                rng.usize(index.saturating_sub(60)..index),
                rng.u32(..4000)
            ),
        });
        format!(
            "__attribute__((noipa)) unsigned f{index}(unsigned x, unsigned *p) {{
                unsigned row[{length}], y = x * {a};
                for (unsigned j = 0; j < {length}; j++) row[j] = (y ^ p[j]) + {b} * j;
                switch (x & 7) {{
                case 0: y += {first}; break;
                case 1: y ^= row[3] >> 3; break;
                case 2: sink = y * {c}; break;
                case 3: y -= p[{length}]; break;
                case 4: y /= {d}; break;
                default: y |= {e};
                }}
                if (y > {f}) y += {second}; else sink = row[x % {length}];
                return y + row[1];
            }}\n"
        )
    };
    let functions: String = (0..count).map(function).collect();
    let calls: String = (0..count).map(|index| format!("f{index}(sink, data);")).collect();
    format!("volatile unsigned sink; unsigned data[64];\n{functions}int main(void) {{ {calls} }}\n")
}

#[test]
#[ignore = "a benchmark"]
fn a_megabyte_of_code() {
    for count in [470, 4700] {
        let built = M4_PICOLIBC.build_text(
            "-O2 -Wl,--defsym=__stack_size=0x80000",
            "generated.c",
            &generated(count),
        );
        let figures = built.folder.path().join("figures");
        let format = "%e s elapsed, %U s user, %S s system, %M KB";
        run(Command::new("time")
            .args(["-f", format, "-o"])
            .args([&figures, &plimsoll()])
            .arg("audit")
            .arg(&built.elf));
        let report = Report::of(&built.elf, &[], "");
        let timed = report.named("entries", "main")["instructions"].is_u64();
        println!(
            "{} bytes, time bounded: {timed}, {}",
            report.0["code_bytes"],
            std::fs::read_to_string(figures).unwrap().trim()
        );
    }
}
