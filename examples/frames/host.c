/* Reads a serial line as hexadecimal bytes, and echoes each good frame. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frames.h"

static frames_state port;

static void check(uint32_t status) {
    if (status != 0) {
        fprintf(stderr, "fault: %s\n", frames_fault_at(status).kind);
        exit(1);
    }
}

static void echo(void) {
    /* An argument may not point into the instance, so the payload is copied out. */
    uint8_t payload[sizeof port.bytes];
    memcpy(payload, port.bytes, sizeof payload);

    uint8_t frame[36];
    uint8_t length;
    check(frames_encode(&port, payload, port.length, frame, &length));

    printf("received \"%.*s\", echoed", port.length, (const char *)payload);
    for (uint8_t i = 0; i < length; i++) {
        printf(" %02X", frame[i]);
    }
    putchar('\n');
}

int main(void) {
    frames_init(&port);

    uint8_t byte;
    while (scanf("%" SCNx8, &byte) == 1) {
        frames_Event event;
        check(frames_step(&port, byte, &event));
        switch (event) {
        case FRAMES_EVENT_RECEIVED:
            echo();
            break;
        case FRAMES_EVENT_TOOLONG:
            puts("dropped a frame: too long");
            break;
        case FRAMES_EVENT_CORRUPT:
            puts("dropped a frame: wrong CRC");
            break;
        default:
            break;
        }
    }
    return 0;
}
