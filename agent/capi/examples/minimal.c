// A complete small JIT that loads, moves and frees code, and tells profilers. It is C and C++.
//
//   cc minimal.c $(pkg-config --cflags --libs jitproof) -o minimal
//   JITPROOF_EMIT=image JITPROOF_DIR=jit perf record ./minimal && perf report

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "jitproof.h"

JITPROOF_DEFINE_GDB_SYMBOLS;

// All that this JIT can compile: a function that counts its argument down to zero.
enum { COUNT_DOWN_LINE = __LINE__ };
#if defined(__x86_64__)
static const uint8_t COUNT_DOWN[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; // dec rdi; jnz; ret
enum { CALL_PUSHES_BYTES = 8 };
#elif defined(__aarch64__)
static const uint32_t COUNT_DOWN[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; // subs x0; b.ne; ret
enum { CALL_PUSHES_BYTES = 0 };
#else
#error "this example has code for x86-64 and AArch64"
#endif

// A slot also holds the gap that an unwind rule needs behind its code.
enum { SLOT_BYTES = 256 };

static jitproof_agent *agent;
static char *cache;
static size_t cache_bytes;

static void check(jitproof_status status) {
    if (status != JITPROOF_OK) {
        fprintf(stderr, "minimal: %s\n", jitproof_last_error());
        exit(1);
    }
}

static void check_system(bool worked) {
    if (!worked) {
        perror("minimal");
        exit(1);
    }
}

// Writes the function into a slot. The cache is never writable and executable at once.
static jitproof_range emit(int slot) {
    char *start = cache + slot * SLOT_BYTES;
    check_system(mprotect(cache, cache_bytes, PROT_READ | PROT_WRITE) == 0);
    memcpy(start, COUNT_DOWN, sizeof COUNT_DOWN);
    check_system(mprotect(cache, cache_bytes, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(start, start + sizeof COUNT_DOWN);
    jitproof_range range = {(uintptr_t)start, start, sizeof COUNT_DOWN};
    return range;
}

static jitproof_id load(const char *name, int slot) {
    jitproof_range range = emit(slot);
    jitproof_line line = {0, COUNT_DOWN_LINE, 0, 0};
    // It sets up no frame, so the stack stays as the call left it.
    jitproof_unwind_rule rule = {0, 0, CALL_PUSHES_BYTES, 0, 0};

    jitproof_code code;
    memset(&code, 0, sizeof code);
    code.struct_size = sizeof code;
    code.name = jitproof_str(name);
    code.ranges = &range;
    code.range_count = 1;
    // The rest is optional.
    code.source_file = jitproof_str(__FILE__);
    code.lines = &line;
    code.line_count = 1;
    code.unwind_rules = &rule;
    code.unwind_rule_count = 1;

    jitproof_id id;
    check(jitproof_load(agent, &code, &id));
    return id;
}

static void run_for_a_quarter_second(int slot) {
    // Only the image back end needs this, between announcing a change and running the code.
    check(jitproof_publish(agent, cache, cache_bytes));
    void (*function)(uint64_t) = (void (*)(uint64_t))(uintptr_t)(cache + slot * SLOT_BYTES);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;) function(1000000);
}

int main(void) {
    // JITPROOF_EMIT chooses the back ends, and JITPROOF_DIR where their files go.
    check(jitproof_open(NULL, &agent));
    cache_bytes = (size_t)sysconf(_SC_PAGESIZE);
    cache = (char *)mmap(NULL, cache_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check_system(cache != MAP_FAILED);

    jitproof_id alpha = load("alpha", 0);
    jitproof_id beta = load("beta", 1);
    run_for_a_quarter_second(0);
    run_for_a_quarter_second(1);

    jitproof_range moved = emit(2);
    check(jitproof_move(agent, alpha, &moved, 1));
    run_for_a_quarter_second(2);

    // gamma takes the addresses that beta had.
    check(jitproof_free(agent, beta));
    load("gamma", 1);
    run_for_a_quarter_second(1);

    jitproof_close(agent);
    return 0;
}
