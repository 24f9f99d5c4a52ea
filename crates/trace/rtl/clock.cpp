// Drives the clock of a simulated system until it finishes, and serves its reads and writes.
#include <unistd.h>

#include <cstdio>

#include "Vsystem.h"
#include "Vsystem___024root.h"
#include "verilated.h"

// A program fills this in at address 16, and waits for `pending` to clear.
struct Mailbox {
    uint32_t pending, writes, address;
    int32_t bytes;
};

int main(int argc, char **argv) {
    static char log[1 << 16];
    setvbuf(stderr, log, _IOFBF, sizeof log);
    VerilatedContext context;
    context.commandArgs(argc, argv);
    Vsystem system(&context);
    char *memory = reinterpret_cast<char *>(&system.rootp->system__DOT__memory[0]);
    volatile Mailbox &mailbox = *reinterpret_cast<Mailbox *>(memory + 16);
    while (!context.gotFinish()) {
        system.clock = !system.clock;
        system.eval();
        if (mailbox.pending) {
            char *start = memory + mailbox.address;
            mailbox.bytes = mailbox.writes ? write(1, start, mailbox.bytes) : read(0, start, mailbox.bytes);
            mailbox.pending = 0;
        }
    }
    system.final();
    return 0;
}
