// Drives the clock of a simulated system until it finishes.
#include "Vsystem.h"
#include "verilated.h"

int main(int argc, char **argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    Vsystem system(&context);
    while (!context.gotFinish()) {
        system.clock = !system.clock;
        system.eval();
    }
    system.final();
    return 0;
}
