/* A collector for Intel's JIT stub. It only writes each event down, as a line of JSON; log.rs reads
 * them. The layouts are written out from Intel's manual, and not taken from the agent's bindings. */

#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LOG "vtune-events.jsonl"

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

/* Forked children share it. Each line is one write at the end, so lines do not mix. */
static int log_fd = -1;

/* A log with a gap would pass for the agent's mistake. */
static void give_up(void) {
    perror("the collector cannot write " LOG);
    _exit(1);
}

/* Each byte becomes the character of that number, so that any bytes come through. */
static void put_text(FILE *out, const char *key, const char *text) {
    if (!text) return;
    fprintf(out, ",\"%s\":\"", key);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') fprintf(out, "\\u%04x", *at);
        else fputc(*at, out);
    }
    fputc('"', out);
}

static void put_place(FILE *out, uint32_t id, const struct region *region) {
    fprintf(out, "\"id\":%" PRIu32 ",\"address\":%" PRIuPTR ",\"size\":%" PRIu32, id,
            region->address, region->size);
}

static void put_method(FILE *out, uint32_t id, const struct region *region, const char *file) {
    put_place(out, id, region);
    put_text(out, "name", region->name);
    put_text(out, "file", file);
    fprintf(out, ",\"line_count\":%" PRIu32 ",\"lines\":[", region->line_count);
    for (uint32_t i = 0; region->lines && i < region->line_count; i++) {
        const struct line *line = &region->lines[i];
        fprintf(out, "%s[%" PRIu32 ",%" PRIu32 "]", i ? "," : "", line->offset, line->number);
    }
    fputc(']', out);
}

/* Reads only what the API says is valid for the event. */
static void put_payload(FILE *out, unsigned event, const void *payload) {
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
        fprintf(out, ",\"parent_id\":%" PRIu32, inlined->parent_id);
        break;
    case LOAD_V2:
    case LOAD_V3:
        put_method(out, v2->id, &v2->region, v2->file);
        put_text(out, "module", v2->module);
        if (event == LOAD_V3) fprintf(out, ",\"architecture\":%" PRIu32, v3->architecture);
        break;
    }
}

unsigned Initialize(void) {
    log_fd = open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log_fd < 0) give_up();
    return 1;
}

unsigned NotifyEvent(unsigned event, const void *payload) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) give_up();
    fprintf(out, "{\"pid\":%ld,\"time_ns\":%" PRIu64 ",\"kind\":%u", (long)getpid(),
            (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, event);
    if (payload) {
        fputs(",\"payload\":{", out);
        put_payload(out, event, payload);
        fputc('}', out);
    }
    fputs("}\n", out);
    if (fclose(out) != 0 || write(log_fd, text, size) != (ssize_t)size) give_up();
    free(text);
    return 1;
}
