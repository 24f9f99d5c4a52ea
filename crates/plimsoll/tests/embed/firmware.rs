//! Boots `examples/firmware` on QEMU's Cortex-M4 board.

use plimsoll_trace::firmware;

/// What the oven prints, by a model of it that has no Plimsoll in it.
fn model() -> String {
    let (mut temperature, mut previous, mut integral) = (20f32, 20f32, 0f32);
    let (mut seconds_hot, mut warmest, mut drop, mut text) = (0, 0, 0, String::new());
    for second in 1..=240 {
        text += match second {
            90 => "refused: the bytecode is truncated\n",
            95 => {
                "refused: bake.seconds_hot: the new program is proved never to hold such a value\n\
                 refused: bake.warmest: the new program has no field of the same name and type to take it\n"
            }
            100 => "swapped\n",
            _ => "",
        };
        warmest = warmest.max(temperature as i32);
        seconds_hot += i32::from(temperature as i32 >= 145);
        if second >= 100 && seconds_hot >= 60 && drop < 50 {
            if drop == 0 {
                text += &format!("cooling, from at most {warmest}\n");
            }
            drop += 1;
        }
        let error = (150 - drop) as f32 - temperature;
        let summed = integral + 0.004 * error;
        let wanted = 0.08 * error + summed - 0.05 * (temperature - previous);
        if (0.0..=1.0).contains(&wanted) {
            integral = summed;
        }
        previous = temperature;
        temperature += 4.0 * wanted.clamp(0.0, 1.0) - 0.02 * (temperature - 20.0);
        if second % 40 == 0 {
            text += &format!("{second} s: target {}, oven {}\n", 150 - drop, temperature as i32);
        }
    }
    text
}

fn boot(image: &str) -> String {
    firmware::boot(&firmware::example(env!("CARGO_BIN_EXE_plimsoll").as_ref()).join(image))
}

#[test]
fn the_oven_runs_both_engines_and_swaps_its_schedule() {
    assert_eq!(boot("firmware"), model());
}

#[test]
fn the_vm_takes_under_48_kib_of_flash_and_1_kib_of_ram() {
    let output = boot("footprint");
    let figures: Vec<u32> = output.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    assert!(matches!(figures[..], [1..49_152, 1..1024, 1..1024]), "{output}");
}
