// A complete small JIT that loads, moves and frees code, and tells profilers. It is C and C++, for
// Linux and Windows. Its argument is how many seconds to spend in generated code: 1 by default.
//
//   cc minimal.c $(pkg-config --cflags --libs jitproof) -o minimal
//   JITPROOF_EMIT=image JITPROOF_DIR=jit perf record ./minimal && perf report

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "jitproof.h"

JITPROOF_DEFINE_GDB_SYMBOLS;

// All that this JIT can compile: a function that counts its argument down to zero.
enum { COUNT_DOWN_LINE = __LINE__ };
#if defined(_WIN32) && (defined(__x86_64__) || defined(_M_X64))
static const uint8_t COUNT_DOWN[] = {0x48, 0xff, 0xc9, 0x75, 0xfb, 0xc3}; // dec rcx; jnz; ret
enum { CALL_PUSHES_BYTES = 8 };
#elif defined(__x86_64__)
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

#ifdef _WIN32

// Null unless the image back end is on.
static jitproof_dll *dll;

static void check_system(bool worked) {
    if (!worked) {
        fprintf(stderr, "minimal: Windows error %lu\n", GetLastError());
        exit(1);
    }
}

static void allocate_cache(void) {
    void *memory;
    cache_bytes = 4096;
    check(jitproof_reserve_dll(agent, cache_bytes, &dll, &memory));
    if (!memory) memory = VirtualAlloc(NULL, cache_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    check_system(memory != NULL);
    cache = (char *)memory;
}

static void write_code(char *start, const void *code, size_t size_bytes) {
    DWORD before;
    check_system(VirtualProtect(cache, cache_bytes, PAGE_READWRITE, &before) != 0);
    memcpy(start, code, size_bytes);
    check_system(VirtualProtect(cache, cache_bytes, PAGE_EXECUTE_READ, &before) != 0);
    check_system(FlushInstructionCache(GetCurrentProcess(), start, size_bytes) != 0);
}

static void publish_cache(void) { check(jitproof_publish_dll(agent, dll)); }

static void free_cache(void) {
    if (dll) jitproof_release_dll(dll);
    else check_system(VirtualFree(cache, 0, MEM_RELEASE) != 0);
}

#else

static void check_system(bool worked) {
    if (!worked) {
        perror("minimal");
        exit(1);
    }
}

static void allocate_cache(void) {
    cache_bytes = (size_t)sysconf(_SC_PAGESIZE);
    cache = (char *)mmap(NULL, cache_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check_system(cache != MAP_FAILED);
}

static void write_code(char *start, const void *code, size_t size_bytes) {
    check_system(mprotect(cache, cache_bytes, PROT_READ | PROT_WRITE) == 0);
    memcpy(start, code, size_bytes);
    check_system(mprotect(cache, cache_bytes, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(start, start + size_bytes);
}

static void publish_cache(void) { check(jitproof_publish(agent, cache, cache_bytes)); }

static void free_cache(void) { check_system(munmap(cache, cache_bytes) == 0); }

#endif

// Writes the function into a slot. The cache is never writable and executable at once.
static jitproof_range emit(int slot) {
    char *start = cache + slot * SLOT_BYTES;
    write_code(start, COUNT_DOWN, sizeof COUNT_DOWN);
    jitproof_range range = {(uintptr_t)start, start, sizeof COUNT_DOWN};
    return range;
}

static jitproof_id load(const char *name, int slot) {
    jitproof_range range = emit(slot);
    jitproof_line line = {0, COUNT_DOWN_LINE, 0, 0};
    // It sets up no frame, so the stack stays as the call left it.
    jitproof_unwind_rule rule = {0, 0, CALL_PUSHES_BYTES, 0, 0};

    jitproof_code code = jitproof_code_at(jitproof_str(name), &range, 1);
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

static void run(int slot, double seconds) {
    // Only the image back end needs this, between announcing a change and running the code.
    publish_cache();
    void (*function)(uint64_t) = (void (*)(uint64_t))(uintptr_t)(cache + slot * SLOT_BYTES);
    clock_t start = clock();
    do function(1000000);
    while ((double)(clock() - start) < seconds * CLOCKS_PER_SEC);
}

// A quarter of the time, since four functions run in turn.
static double seconds_for_each(int argc, char **argv) {
    char *end = NULL;
    double seconds = argc > 1 ? strtod(argv[1], &end) : 1;
    if (argc > 2 || (end && (end == argv[1] || *end)) || !(seconds >= 0)) {
        fprintf(stderr, "usage: minimal [SECONDS]\n");
        exit(2);
    }
    return seconds / 4;
}

// A failure to write does not stop a VM, so its user hears of it only if the VM asks.
static void report_losses(void) {
    jitproof_stats stats = {sizeof stats, 0};
    check(jitproof_get_stats(agent, &stats));
    if (stats.dropped_events > 0) fprintf(stderr, "minimal: %s\n", jitproof_last_error());
}

int main(int argc, char **argv) {
    double seconds = seconds_for_each(argc, argv);
    // JITPROOF_EMIT chooses the back ends, and JITPROOF_DIR where their files go.
    check(jitproof_open(NULL, &agent));
    allocate_cache();

    jitproof_id alpha = load("alpha", 0);
    jitproof_id beta = load("beta", 1);
    run(0, seconds);
    run(1, seconds);

    jitproof_range moved = emit(2);
    check(jitproof_move(agent, alpha, &moved, 1));
    run(2, seconds);

    // gamma takes the addresses that beta had.
    check(jitproof_free(agent, beta));
    load("gamma", 1);
    run(1, seconds);

    report_losses();
    free_cache();
    jitproof_close(agent);
    return 0;
}
