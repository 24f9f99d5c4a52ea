/* Runs Plimsoll bytecode. Nothing here allocates or keeps global state. See docs/embedding.md. */
#ifndef PLIMSOLL_VM_H
#define PLIMSOLL_VM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What plimsoll_load, plimsoll_call and plimsoll_carry return. */
enum {
    PLIMSOLL_OK,
    PLIMSOLL_NOT_BYTECODE,
    PLIMSOLL_OTHER_VERSION,
    PLIMSOLL_TRUNCATED,
    PLIMSOLL_CORRUPTED,
    PLIMSOLL_NOT_TRUSTED,       /* A signature is missing or wrong, or there is no key for it. */
    PLIMSOLL_INVALID,           /* The verifier refuses the code. */
    PLIMSOLL_UNBOUNDED,         /* The time bound passes 2^64. */
    PLIMSOLL_TOO_LITTLE_MEMORY, /* Of work memory, the instance or the slots. */
    PLIMSOLL_WRONG_CALL,        /* No such entry or field, other arguments, too many buffers. */
    PLIMSOLL_TRAPPED,           /* The bytecode broke a claim that it makes, and was stopped. */
    PLIMSOLL_WOULD_LOSE,        /* The new program has no field of the same name and type. */
    PLIMSOLL_SUSPENDED,         /* The stream is in the middle of its body. */
    PLIMSOLL_INVARIANT,         /* The new program's proofs may not hold with this value. */
    PLIMSOLL_OVER_LIMIT         /* The module may take more than the host allows. */
};

/* The status of a call is 0, this, or a fault site as in the program's own header. */
#define PLIMSOLL_DONE UINT32_MAX
#define PLIMSOLL_NONE UINT32_MAX

/* The pointer by which a program reaches a byte of one of a call's buffers. */
#define PLIMSOLL_POINTER(buffer, offset) ((((uint64_t)(buffer) + 3) << 32) | (uint32_t)(offset))
#define PLIMSOLL_MOST_BUFFERS 13

/* Work memory that is enough to load any file of this length. Most need far less: two words for each
 * function and each branch that is still to land, and four for each open loop. */
#define PLIMSOLL_ENOUGH_WORK_WORDS(file_bytes) ((file_bytes) / 2)

/* An integer, a bool or an enum with no payload becomes an argument by C's own conversion to
 * uint64_t. A float must go as its bits. */
static inline uint64_t plimsoll_from_f32(float value) {
    union { float value; uint32_t bits; } both = {value};
    return both.bits;
}

static inline uint64_t plimsoll_from_f64(double value) {
    union { double value; uint64_t bits; } both = {value};
    return both.bits;
}

static inline float plimsoll_to_f32(uint64_t argument) {
    union { uint32_t bits; float value; } both = {(uint32_t)argument};
    return both.value;
}

static inline double plimsoll_to_f64(uint64_t argument) {
    union { uint64_t bits; double value; } both = {argument};
    return both.value;
}

/* A Text in a result or inside another value. */
typedef struct plimsoll_text {
    uint64_t pointer;
    uint64_t length;
} plimsoll_text;

/* The figures are derived from the code, and are the highest of any entry. */
typedef struct plimsoll_module {
    uint64_t cost;
    uint32_t instance_bytes;
    uint32_t slots;
    uint64_t opaque[28];
} plimsoll_module;

/* The most that a host allows of each of those figures. */
typedef struct plimsoll_limits {
    uint64_t cost;
    uint32_t instance_bytes;
    uint32_t slots;
} plimsoll_limits;

typedef struct plimsoll_buffer {
    void *bytes;
    size_t length;
    bool writable;
} plimsoll_buffer;

typedef struct plimsoll_memory plimsoll_memory;

/* Takes the arguments of the native's C function, each as 64 bits. Returns 0 or an error code.
 * It makes no call with the same instance or slots. */
typedef int32_t plimsoll_natives(void *context, uint32_t native, const uint64_t *arguments,
                                 size_t count, plimsoll_memory *memory);

typedef struct plimsoll_vm {
    const plimsoll_module *module;
    void *instance; /* Aligned to 8 bytes, if the host uses plimsoll_shared. */
    size_t instance_bytes;
    uint64_t *slots;
    size_t slot_count;
    plimsoll_natives *natives; /* If NULL, every native fails. */
    void *context;
} plimsoll_vm;

/* The bytes of a value for a field, which is named "block.field". */
typedef struct plimsoll_value {
    const char *name;
    const void *bytes;
    size_t length;
} plimsoll_value;

/* The host's part in a hot swap. Long lists are quickest in the order of strcmp. */
typedef struct plimsoll_migration {
    const char *const *discard; /* Old fields that are not carried over. */
    size_t discard_count;
    const plimsoll_value *set;  /* New fields, with values that replace any old ones. */
    size_t set_count;
    bool restart_stream;        /* Lets a suspended stream go. */
    /* If not NULL, told of each field that stops the swap. The name has no zero byte at its end. */
    void (*refused)(void *context, const char *name, size_t length, int reason);
    void *context;
} plimsoll_migration;

/* What one of the codes above means, as a clause. */
const char *plimsoll_message(int code);

/* Verifies a file, which must then stay where it is, unchanged. With keys (32 bytes each), only a
 * file that one of them has signed is accepted. `limits` may be NULL. `work` is free again
 * afterwards. On an error `module` is left as it was. */
int plimsoll_load(plimsoll_module *module, const void *file, size_t file_bytes, const uint8_t *keys,
                  size_t key_count, const plimsoll_limits *limits, uint64_t *work, size_t work_words);

/* The number of "init", "main" or an exported function, or PLIMSOLL_NONE. A name from a program's own
 * header, such as PID_STEP_TYPED_NAME, finds it only if its types are as they were there. */
uint32_t plimsoll_entry(const plimsoll_module *module, const char *name);

/* The number of a native such as "host::play", or PLIMSOLL_NONE. It takes a typed name too. */
uint32_t plimsoll_native(const plimsoll_module *module, const char *name);

/* Natives are numbered from 0, afresh in each module. With these a host can refuse a module that
 * needs one which it lacks. The name is NULL if the file has none for that number. */
uint32_t plimsoll_native_count(const plimsoll_module *module);
const char *plimsoll_native_name(const plimsoll_module *module, uint32_t native);

/* Calls an entry with the arguments of its C function, less the instance, each as 64 bits. Call
 * "init" first. A writable buffer overlaps no other buffer, nor the instance, slots or file. */
int plimsoll_call(const plimsoll_vm *vm, uint32_t entry, const uint64_t *arguments,
                  size_t argument_count, const plimsoll_buffer *buffers, size_t buffer_count,
                  uint32_t *status);

/* The shared field "block.field", or NULL if there is none of this length. */
void *plimsoll_shared(const plimsoll_vm *vm, const char *name, size_t length);

/* The bytes of a text that an entry handed out, valid until the next call. They have no zero byte
 * at their end. NULL if they are not in the program's own memory. */
const char *plimsoll_text_bytes(const plimsoll_vm *vm, const plimsoll_text *text);

/* A hot swap: fills the instance of `to`, on which only "init" has run, with the data of `from`.
 * `from` is left as it was. After an error, `to` must not run. `migration` may be NULL. */
int plimsoll_carry(const plimsoll_vm *from, const plimsoll_vm *to,
                   const plimsoll_migration *migration);

/* For a native: copy from or to the program's memory. False if the pointer does not allow it. */
bool plimsoll_read(plimsoll_memory *memory, uint64_t pointer, void *to, size_t length);
bool plimsoll_write(plimsoll_memory *memory, uint64_t pointer, const void *from, size_t length);

#ifdef __cplusplus
}
#endif

#endif
