/* Valid as C99 and as C++. */
#include "awkward.h"

#include <stdio.h>
#include <string.h>

int32_t host_pick(plim_2_go_Mode mode, const int16_t row[3], plim_2_go_Option_i64 *result) {
    result->tag = mode == PLIM_2_GO_MODE_RUN ? PLIM_2_GO_OPTION_I64_SOME : PLIM_2_GO_OPTION_I64_NONE;
    result->Some._0 = row[1];
    return 0;
}

int32_t register_(const char *text, size_t length) {
    printf("%.*s\n", (int)length, text);
    return 0;
}

int main(void) {
    plim_2_go_state state;
    plim_2_go_Sample in, out;
    plim_2_go_text text;
    plim_2_go_fault fault;
    uint8_t bytes[3] = {0, 0, 0};
    int32_t first, last;

    plim_2_go_init(&state);
    state.default_ = 3;
    state.gain = 1.5;
    state.mode = PLIM_2_GO_MODE_RUN;
    memset(&in, 0, sizeof in);
    in.type[0][1] = 40;
    in.type[1][2] = -8;
    if (plim_2_go_double(&state, &in, 2, &out) || out.shape.tag != PLIM_2_GO_SHAPE_LINE) {
        return 1;
    }
    printf("%d %d %.1f %d\n", out.type[1][2], out.shape.Line.class_, out.shape.Line.new_,
           (int)out.pair._1);

    if (plim_2_go_name(&state, "one", 3, bytes, 3, &text)) {
        return 1;
    }
    printf("%.*s %d\n", (int)text.length, text.bytes, bytes[2]);
    fault = plim_2_go_fault_at(plim_2_go_name(&state, "two", 3, bytes, 2, &text));
    printf("%s %s %u\n", fault.kind, fault.file, (unsigned)fault.line);

    if (plim_2_go_step(&state, 4, &first) || plim_2_go_step(&state, 10, &last) != PLIM_2_GO_DONE) {
        return 1;
    }
    printf("%d %d %d\n", (int)first, (int)last, PLIM_2_GO_STEP_STACK_BYTES);
    return 0;
}
