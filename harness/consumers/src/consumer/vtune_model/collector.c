/* A collector for Intel's JIT stub. It only writes each event down, as a line of JSON; log.rs reads
 * them. The layouts are written out from Intel's manual, and not taken from the agent's bindings. */

#define _POSIX_C_SOURCE 200809L
#define _CRT_SECURE_NO_WARNINGS

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define LOG "vtune-events.jsonl"

/* Threads and forked children share the log. Each line is one write at its end, so none mix. */
#ifdef _WIN32
#include <windows.h>
#define EXPORTED __declspec(dllexport)

static HANDLE log_file;

static int open_log(void) {
    log_file = CreateFileA(LOG, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                           OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
    return log_file != INVALID_HANDLE_VALUE;
}

static int append(const char *text, size_t size) {
    DWORD written;
    return WriteFile(log_file, text, (DWORD)size, &written, NULL) && written == size;
}

static uint32_t process_id(void) { return GetCurrentProcessId(); }

static uint64_t now_ns(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)count.QuadPart, per_second = (uint64_t)frequency.QuadPart;
    return ticks / per_second * 1000000000 + ticks % per_second * 1000000000 / per_second;
}
#else
#include <fcntl.h>
#include <time.h>
#include <unistd.h>
#define EXPORTED

static int log_fd = -1;

static int open_log(void) {
    log_fd = open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    return log_fd >= 0;
}

static int append(const char *text, size_t size) {
    return write(log_fd, text, size) == (ssize_t)size;
}

static uint32_t process_id(void) { return (uint32_t)getpid(); }

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
#endif

enum { LOAD = 13, UNLOAD = 14, UPDATE = 15, INLINE_LOAD = 16, LOAD_V2 = 21, LOAD_V3 = 22 };

struct line { uint32_t offset, number; };

struct region {
    const char *name;
    uintptr_t address;
    uint32_t size, line_count;
    const struct line *lines;
};

struct load { uint32_t id; struct region region; uint32_t class_id; const char *class_name, *file; };
struct inline_load { uint32_t id, parent_id; struct region region; const char *class_name, *file; };
struct load_v2 { uint32_t id; struct region region; const char *class_name, *file, *module; };
struct load_v3 { struct load_v2 v2; uint32_t architecture; };

#if UINTPTR_MAX == UINT64_MAX
_Static_assert(offsetof(struct load, file) == 56 && offsetof(struct inline_load, file) == 48 &&
                   offsetof(struct load_v2, module) == 56 &&
                   offsetof(struct load_v3, architecture) == 64,
               "the layouts are those of Intel's header");
#endif

/* A log with a gap would pass for the agent's mistake. */
static void give_up(void) {
    perror("the collector cannot write " LOG);
    _Exit(1);
}

struct text { char *bytes; size_t size, capacity; };

/* No one part is longer than this. */
enum { PART_BYTES = 128 };

static void put(struct text *out, const char *format, ...) {
    if (out->capacity - out->size < PART_BYTES) {
        out->capacity = 2 * out->capacity + PART_BYTES;
        out->bytes = realloc(out->bytes, out->capacity);
        if (!out->bytes) give_up();
    }
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(out->bytes + out->size, PART_BYTES, format, arguments);
    va_end(arguments);
    if (size < 0 || size >= PART_BYTES) give_up();
    out->size += (size_t)size;
}

/* Each byte becomes the character of that number, so that any bytes come through. */
static void put_text(struct text *out, const char *key, const char *text) {
    if (!text) return;
    put(out, ",\"%s\":\"", key);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') put(out, "\\u%04x", *at);
        else put(out, "%c", *at);
    }
    put(out, "\"");
}

static void put_place(struct text *out, uint32_t id, const struct region *region) {
    put(out, "\"id\":%" PRIu32 ",\"address\":%" PRIuPTR ",\"size\":%" PRIu32, id,
        region->address, region->size);
}

static void put_method(struct text *out, uint32_t id, const struct region *region,
                       const char *file) {
    put_place(out, id, region);
    put_text(out, "name", region->name);
    put_text(out, "file", file);
    put(out, ",\"line_count\":%" PRIu32 ",\"lines\":[", region->line_count);
    for (uint32_t i = 0; region->lines && i < region->line_count; i++) {
        const struct line *line = &region->lines[i];
        put(out, "%s[%" PRIu32 ",%" PRIu32 "]", i ? "," : "", line->offset, line->number);
    }
    put(out, "]");
}

/* Reads only what the API says is valid for the event. */
static void put_payload(struct text *out, unsigned event, const void *payload) {
    const struct load *load = payload;
    const struct inline_load *inlined = payload;
    const struct load_v2 *v2 = payload;
    const struct load_v3 *v3 = payload;
    switch (event) {
    case LOAD:
        put_method(out, load->id, &load->region, load->file);
        break;
    case UNLOAD:
    case UPDATE:
        put_place(out, load->id, &load->region);
        break;
    case INLINE_LOAD:
        put_method(out, inlined->id, &inlined->region, inlined->file);
        put(out, ",\"parent_id\":%" PRIu32, inlined->parent_id);
        break;
    case LOAD_V2:
    case LOAD_V3:
        put_method(out, v2->id, &v2->region, v2->file);
        put_text(out, "module", v2->module);
        if (event == LOAD_V3) put(out, ",\"architecture\":%" PRIu32, v3->architecture);
        break;
    }
}

EXPORTED unsigned NotifyEvent(unsigned event, const void *payload) {
    struct text out = {0};
    put(&out, "{\"pid\":%" PRIu32 ",\"time_ns\":%" PRIu64 ",\"kind\":%u", process_id(), now_ns(),
        event);
    if (payload) {
        put(&out, ",\"payload\":{");
        put_payload(&out, event, payload);
        put(&out, "}");
    }
    put(&out, "}\n");
    if (!append(out.bytes, out.size)) give_up();
    free(out.bytes);
    return 1;
}

EXPORTED unsigned Initialize(void) {
    if (!open_log()) give_up();
    return NotifyEvent(UINT32_MAX, NULL); /* START in log.rs */
}
