//! The test programs on which the two languages differ on purpose.

/// A row of the differences table in `docs/keleusma.md`, and the programs that meet it.
pub const DIFFERENCES: &[(&str, &[&str])] = &[
    (
        "`assert` always holds",
        &[
            "compiler::assert_emits_trap_and_context_under_debug",
            "compiler::assert_false_traps_at_runtime_under_debug",
            "compiler::assert_in_loop_main_stream_chunk_verifies",
            "compiler::assert_is_compiled_out_in_release",
        ],
    ),
    (
        "heads must cover every value",
        &["parser::parse_guard_clause", "vm::multiheaded_no_matching_head_traps_with_kind"],
    ),
    ("an undeclared type is an error", &["parser::parse_multiheaded_function"]),
    ("private data starts at zero", &["vm::ephemeral_bit_clear_when_private_data_present"]),
    (
        "text in private data stays valid",
        &["flat_text_persistent::private_dynamic_text_struct_faults_stale_after_reset"],
    ),
    ("shared data of no size can be read", &["compiler::data_block_admits_unit"]),
];

/// Streams that write their private data when the input is 0, as their tests' first is. With
/// another first input they read it unwritten, which Keleusma cannot.
pub const NEED_ZERO_FIRST: &[&str] = &[
    "flat_text_persistent::private_static_text_module_hot_swaps_cleanly",
    "flat_text_persistent::private_static_text_struct_survives_reset",
    "flat_text_rodata_yield::static_text_composite_survives_reset_across_yield",
    "persistent_data::private_array_of_struct_survives_reset",
    "persistent_data::private_composite_survives_reset",
];

/// Programs that Keleusma refuses, and that a feature which Plimsoll adds makes valid.
pub const ADDITIONS: &[(&str, &[&str])] = &[
    ("any number of private blocks", &["compiler::two_private_data_blocks_rejected"]),
    (
        "private data that is only read",
        &["parser::parse_private_data_decl", "vm::private_data_never_mutated_rejected"],
    ),
    (
        "text has a bounded length",
        &["wcet_text_cost::comparison_of_two_unbounded_texts_is_not_boundable"],
    ),
    (
        "large values",
        &["narrow_vm::narrow_multiword_mul_rejects_word_count_that_overflows_accumulator"],
    ),
];

pub fn programs(rows: &'static [(&str, &[&str])]) -> impl Iterator<Item = &'static str> {
    rows.iter().flat_map(|(_, programs)| programs.iter().copied())
}
