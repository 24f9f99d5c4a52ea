# `make` links the meter as an object. `make bytecode` builds the host that loads it instead,
# and `make swap` one that replaces its program as it runs.

PLIMSOLL ?= plimsoll
VM_INCLUDE ?= ../../crates/capi/include
VM_LIBRARY ?= ../../target/release/libplimsoll_vm.a
CFLAGS += -std=c99 -Wall -Wextra -Werror -pedantic

native: native.c meter.h meter.o
	$(CC) $(CFLAGS) native.c meter.o -o $@

bytecode: bytecode.c meter.h meter.pbc
	$(CC) $(CFLAGS) -I$(VM_INCLUDE) bytecode.c $(VM_LIBRARY) -lm -o $@

swap: swap.c
	$(CC) $(CFLAGS) -I$(VM_INCLUDE) swap.c $(VM_LIBRARY) -lm -o $@

meter.o meter.h meter.pbc &: meter.plim
	$(PLIMSOLL) build meter.plim --emit obj,header,bytecode,deps --max-memory 256 --facts natives.toml

-include meter.d
