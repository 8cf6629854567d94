// Announces generated code to profilers. Generated from the Rust source: do not edit.
//
// - Zero a struct before filling it in, and set its `struct_size` if it has one. Those can grow in
//   later releases, and so can jitproof_event. The others never change.
// - A call copies what it needs. Every call but jitproof_close can be made from any thread at any
//   time, except from a signal handler.
// - A call that fails returns a status other than JITPROOF_OK, and jitproof_last_error says why.
//   Nothing unwinds out of a call, and none is a cancellation point.

#ifndef JITPROOF_H
#define JITPROOF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Defines the two symbols through which GDB and LLDB learn of code, for the gdb back end. Write it
// once in the program, outside any function, with a semicolon. They are weak, so a definition from
// LLVM or another runtime takes precedence. On Windows they are exported, and not weak.
#ifdef __cplusplus
#define JITPROOF_C_LINKAGE extern "C"
#else
#define JITPROOF_C_LINKAGE extern
#endif
#ifdef _WIN32
#define JITPROOF_DEFINE_GDB_SYMBOLS \
  struct jitproof_gdb_descriptor { uint32_t version, action; void *relevant, *first; }; \
  JITPROOF_C_LINKAGE __declspec(dllexport) struct jitproof_gdb_descriptor __jit_debug_descriptor; \
  JITPROOF_C_LINKAGE __declspec(dllexport) __declspec(noinline) \
  void __jit_debug_register_code(void) { (void)*(volatile uint32_t *)&__jit_debug_descriptor.action; } \
  __declspec(dllexport) struct jitproof_gdb_descriptor __jit_debug_descriptor = {1, 0, NULL, NULL}
#else
#define JITPROOF_DEFINE_GDB_SYMBOLS \
  struct jitproof_gdb_descriptor { uint32_t version, action; void *relevant, *first; }; \
  JITPROOF_C_LINKAGE struct jitproof_gdb_descriptor __jit_debug_descriptor; \
  JITPROOF_C_LINKAGE void __jit_debug_register_code(void); \
  __attribute__((weak, used, noinline, visibility("default"))) \
  void __jit_debug_register_code(void) { __asm__ __volatile__(""); } \
  __attribute__((weak, used, visibility("default"))) \
  struct jitproof_gdb_descriptor __jit_debug_descriptor = {1, 0, NULL, NULL}
#endif

// Keep a copy of the live code even while no back end is on, so that `jitproof_enable` works.
#define JITPROOF_OPEN_STANDBY 1

// Read no `JITPROOF_` variable.
#define JITPROOF_OPEN_IGNORE_ENVIRONMENT 2

// As `JITPROOF_DEFERRED=1`: calls copy their events into a mapped file, and a thread writes the
// real files within 10 ms. `jitproof_close`, `jitproof_flush` and `exit` write the rest; after any
// other end of the process, `jitproof recover` does.
#define JITPROOF_OPEN_DEFERRED 4

// `cfa_offset` counts from the frame pointer.
#define JITPROOF_UNWIND_CFA_FROM_FP 1

// `saved_fp` is given.
#define JITPROOF_UNWIND_SAVED_FP 2

// `return_address` is given.
#define JITPROOF_UNWIND_RETURN_ADDRESS 4

// A function of the program.
#define JITPROOF_KIND_FUNCTION 0

// A trampoline, a wrapper around a runtime call, or other glue.
#define JITPROOF_KIND_STUB 1

// An inline cache's stub.
#define JITPROOF_KIND_INLINE_CACHE 2

// A slow path that is announced apart from its function.
#define JITPROOF_KIND_OUT_OF_LINE 3

// A generated interpreter, or one of its handlers.
#define JITPROOF_KIND_INTERPRETER 4

// As `jitproof_load`.
#define JITPROOF_EVENT_LOAD 1

// As `jitproof_move`.
#define JITPROOF_EVENT_MOVE 2

// As `jitproof_update`.
#define JITPROOF_EVENT_UPDATE 3

// As `jitproof_free`.
#define JITPROOF_EVENT_FREE 4

// The number in the shared library's name, `libjitproof_agent_c.so.1`. It changes only when
// programs that were built earlier would no longer work.
#define JITPROOF_ABI_VERSION 1

// The first number of the release that this header is from.
#define JITPROOF_VERSION_MAJOR 0

// Its second number.
#define JITPROOF_VERSION_MINOR 1

// Its third number.
#define JITPROOF_VERSION_PATCH 0

// Announces one VM's code. Share it between the VM's threads.
typedef struct jitproof_agent jitproof_agent;

// A code cache from `jitproof_reserve_dll`.
typedef struct jitproof_dll jitproof_dll;

// The functions that `jitproof_load_elf` has announced.
typedef struct jitproof_elf jitproof_elf;

// What a call returns. Later releases can add statuses.
typedef int32_t jitproof_status;

// How to set up an agent. A null string leaves its setting alone.
typedef struct jitproof_options {
  // `sizeof(jitproof_options)`.
  size_t struct_size;
  // Back ends to add to those of `JITPROOF_EMIT`, separated by commas: `perf-map`, `jitdump`,
  // `journal`, `vtune`, `gdb`, `image`, `oprofile`, `etw`.
  const char *backends;
  // The directory for files, in place of `JITPROOF_DIR`.
  const char *dir;
  // What lines point at, in place of `JITPROOF_LINES`: `source`, `bytecode` or `ir`.
  const char *line_target;
  // The module that VTune shows the code in.
  const char *module_name;
  // A sum of `JITPROOF_OPEN_` flags.
  uint64_t flags;
} jitproof_options;

// A file that the host has opened to read and write, for a process that may not create files.
typedef struct jitproof_file {
  // `perf-map`, `jitdump` or `journal`. Profilers find the file by that back end's usual name.
  const char *backend;
  // A descriptor, or on Windows a handle. The agent duplicates it, and only appends to it.
  ptrdiff_t descriptor;
} jitproof_file;

// What an agent has failed to write.
typedef struct jitproof_stats {
  // `sizeof(jitproof_stats)`.
  size_t struct_size;
  // Events that did not reach a back end when they were announced, counted once for each.
  uint64_t dropped_events;
} jitproof_stats;

// Any bytes, with no need for a NUL at the end. All zeros is no text.
typedef struct jitproof_text {
  // The first byte.
  const char *data;
  // How many there are.
  size_t size_bytes;
} jitproof_text;

// One contiguous piece of machine code.
typedef struct jitproof_range {
  // Where it runs.
  uint64_t address;
  // Its bytes: the same place, a copy, or a writable view.
  const void *bytes;
  // Not 0.
  size_t size_bytes;
} jitproof_range;

// The line that code came from, from one offset up to the next entry's or the end of the code. An
// offset counts bytes through the code's ranges in their order.
typedef struct jitproof_line {
  // Never below the previous entry's.
  uint32_t offset;
  // From 1, in the innermost function. 0 marks code that has no line.
  uint32_t line;
  // From 1, or 0.
  uint32_t column;
  // The inlined call that the line is in, counting `inlines` from 1. 0 is the code's own function.
  uint32_t inline_number;
} jitproof_line;

// One inlined call.
typedef struct jitproof_inline {
  // The function that was inlined.
  struct jitproof_text name;
  // Its file. Without one, it is in its caller's.
  struct jitproof_text source_file;
  // The line of the call, in the caller.
  uint32_t call_line;
  // The caller: an earlier entry, counting from 1. 0 is the code's own function.
  uint32_t parent_number;
} jitproof_inline;

// The code in an earlier form, as text to annotate. All zeros is no listing.
typedef struct jitproof_listing {
  // UTF-8.
  struct jitproof_text text;
  // Maps offsets to lines of the text, with no `inline_number`.
  const struct jitproof_line *lines;
  // How many `lines` there are.
  size_t line_count;
} jitproof_listing;

// The shape of the frame, from one offset up to the next rule's or the end of the code. The
// canonical frame address (CFA) is the value of the stack pointer just before the call.
typedef struct jitproof_unwind_rule {
  // Never below the previous rule's.
  uint32_t offset;
  // A sum of `JITPROOF_UNWIND_` flags.
  uint32_t flags;
  // The CFA is this many bytes above the stack pointer, or the frame pointer.
  uint32_t cfa_offset;
  // The caller's frame pointer is stored at the CFA plus this. Without its flag, it is unchanged.
  int32_t saved_fp;
  // The return address is stored at the CFA plus this. Without its flag, it is where a call
  // leaves it.
  int32_t return_address;
} jitproof_unwind_rule;

// A description of generated code. A name and ranges are enough.
typedef struct jitproof_code {
  // `sizeof(jitproof_code)`.
  size_t struct_size;
  // It can be empty, but not null.
  struct jitproof_text name;
  // One or more, no two overlapping.
  const struct jitproof_range *ranges;
  // How many `ranges` there are.
  size_t range_count;
  // One of `JITPROOF_KIND_`.
  uint64_t kind;
  // The VM's own word for the compiler that made the code, in UTF-8.
  struct jitproof_text tier;
  // The file that the code's own lines are in.
  struct jitproof_text source_file;
  // Source lines. Give no end entry.
  const struct jitproof_line *lines;
  // How many `lines` there are.
  size_t line_count;
  // The inlined calls that `lines` refer to.
  const struct jitproof_inline *inlines;
  // How many `inlines` there are.
  size_t inline_count;
  // The VM's bytecode.
  struct jitproof_listing bytecode;
  // The compiler's intermediate representation.
  struct jitproof_listing ir;
  // perf can use these only if `jitproof_unwind_gap_bytes` are free after each range.
  const struct jitproof_unwind_rule *unwind_rules;
  // How many `unwind_rules` there are.
  size_t unwind_rule_count;
} jitproof_code;

// Names loaded code. It survives moves, and is never used again after a free. 0 names no code.
typedef uint64_t jitproof_id;

// One event of a batch. It has the arguments of the call that its `kind` stands for.
typedef struct jitproof_event {
  // One of `JITPROOF_EVENT_`.
  uint64_t kind;
  // Which code. A load stores it here, or 0 if it fails or is not reached.
  jitproof_id id;
  // For a load.
  const struct jitproof_code *code;
  // For a move or an update.
  const struct jitproof_range *ranges;
  // How many `ranges` there are.
  size_t range_count;
} jitproof_event;

// Where a linker has put one section of an ELF object.
typedef struct jitproof_section {
  // In the object's table of sections.
  uint64_t index;
  // Where it runs.
  uint64_t address;
  // Its bytes after linking, or null for those in the object.
  const void *bytes;
  // How many `bytes` there are.
  size_t size_bytes;
} jitproof_section;

// The call did its work.
#define JITPROOF_OK 0

// A null pointer, a wrong `struct_size`, an unknown name or number, or memory that is not whole pages.
#define JITPROOF_INVALID_ARGUMENT 1

// The description of the code contradicts itself, or its load.
#define JITPROOF_INVALID_CODE 2

// The code has been freed, by a call or by other code that was put over it, or was loaded by another agent.
#define JITPROOF_UNKNOWN_CODE 3

// The back end cannot run in this build or on this system.
#define JITPROOF_UNAVAILABLE 4

// A file could not be created.
#define JITPROOF_IO_ERROR 5

// The agent was opened without `standby`.
#define JITPROOF_NOT_ON_STANDBY 6

// A bug in the library.
#define JITPROOF_INTERNAL_ERROR 7

// There is no memory for the call.
#define JITPROOF_OUT_OF_MEMORY 8

// The memory given to `jitproof_publish_dll` is gone, or cannot be executed.
#define JITPROOF_MEMORY_LOST 9

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Starts an agent and stores it in `*agent`, or null on failure. With null `options`, the
// environment alone sets it up. With no back end it is disabled, and its calls do nothing.
// A typing mistake in a variable is no failure, but `jitproof_last_error` says what it was.
//
// # Safety
//
// Each pointer is null or valid, and each string ends with a NUL.
jitproof_status jitproof_open(const struct jitproof_options *options,
                              struct jitproof_agent **agent);

// As `jitproof_open`, and switches on the back end of each of the `files`, which it writes to.
//
// # Safety
//
// As for `jitproof_open`, and each descriptor is open.
jitproof_status jitproof_open_with_files(const struct jitproof_options *options,
                                         const struct jitproof_file *files,
                                         size_t file_count,
                                         struct jitproof_agent **agent);

// Has a back end write to `file` from now on, starting with all live code. A forked child that
// may not create files makes this its first call, once for each back end. A back end that is off
// is started as by `jitproof_enable`.
//
// # Safety
//
// `agent` is null or open. `file` is null or valid, and its descriptor is open.
jitproof_status jitproof_set_file(const struct jitproof_agent *agent,
                                  const struct jitproof_file *file);

// Ends an agent, and leaves its files for the profiler. Null is allowed.
//
// # Safety
//
// No call with this agent is under way, and none follows.
void jitproof_close(struct jitproof_agent *agent);

// Whether any back end is on, or the agent is on standby. If not, there is no need to build
// names and tables.
//
// # Safety
//
// `agent` is null or open.
bool jitproof_is_enabled(const struct jitproof_agent *agent);

// Starts one back end, such as `"jitdump"`, and announces all live code to it before it returns.
// The agent must have been opened with `JITPROOF_OPEN_STANDBY`, whichever back ends it has. It
// succeeds and does nothing for a back end that is on already, and for `vtune` without a collector.
//
// # Safety
//
// `agent` is null or open, and `backend` is null or ends with a NUL.
jitproof_status jitproof_enable(const struct jitproof_agent *agent, const char *backend);

// How many bytes to leave free after each range of a code with `rule_count` unwind rules. perf
// pretends that the unwind data is mapped there.
//
// # Safety
//
// `agent` is null or open.
uint32_t jitproof_unwind_gap_bytes(const struct jitproof_agent *agent, size_t rule_count);

// For the `image` back end, and nothing without it: maps a new ELF file, with the same contents,
// over the pages of `memory` that events have touched. They are then readable and executable.
// Call it after announcing a change and before running the code, with the whole code cache.
// A page that cannot be read is left as it is. Windows needs `jitproof_publish_dll` instead.
//
// # Safety
//
// `agent` is null or open. `memory` is whole pages of a private mapping that the caller
// owns. Nothing writes to it during the call, or afterwards without making it writable again.
// Nothing relies on its staying anonymous, and nothing changes the files while they are mapped.
jitproof_status jitproof_publish(const struct jitproof_agent *agent,
                                 const void *memory,
                                 size_t size_bytes);

// Waits until every event so far is in its files, or writing has failed. A deferred agent needs
// it before `exec` or `_exit`, or to read its own files. In a forked child, it announces the
// inherited code in files of the child's own.
//
// # Safety
//
// `agent` is null or open.
jitproof_status jitproof_flush(const struct jitproof_agent *agent);

// Flushes, and fills in `*stats`, whose `struct_size` the caller sets. `jitproof_last_error` then gives the
// agent's latest failure to write, or an empty string.
//
// # Safety
//
// `agent` is null or open, and `stats` is null or valid.
jitproof_status jitproof_get_stats(const struct jitproof_agent *agent,
                                   struct jitproof_stats *stats);

// Flushes, and gives the number of ranges whose unwind rules perf cannot use, since other code lay
// within `jitproof_unwind_gap_bytes` behind them.
//
// # Safety
//
// `agent` is null or open.
uint64_t jitproof_unmapped_unwind_tables(const struct jitproof_agent *agent);

// A C string as a text, which points to it. Null gives no text.
//
// # Safety
//
// `c_string` is null or ends with a NUL.
struct jitproof_text jitproof_str(const char *c_string);

// For the `image` back end on Windows: a code cache of at most 1 GiB, in place of VirtualAlloc's.
// Stores it in `*dll`, and its address in `*memory`. That is whole committed pages of zeros, which
// can be read and written, and VirtualProtect works on them. They lie far from all other code.
//
// On other systems, and unless `image` is on or the agent is on standby, it succeeds and stores
// null in both. Allocate as usual then. A failure stores null too.
//
// # Safety
//
// `agent` is null or open, and the other pointers are null or valid.
jitproof_status jitproof_reserve_dll(const struct jitproof_agent *agent,
                                     size_t size_bytes,
                                     struct jitproof_dll **dll,
                                     void **memory);

// Makes all of the cache readable and executable. If events have touched it, also copies it into
// a new DLL, and loads that at the same addresses. Call it after announcing a change and before
// running the code. With a null `dll` it does nothing. After `JITPROOF_MEMORY_LOST`, none of the
// code can run, and the cache can only be released.
//
// # Safety
//
// `agent` is null or open, and `dll` is null or reserved. The memory is absent for part of the
// call: no thread runs, reads, writes or unwinds through it meanwhile. None of it has been freed
// or decommitted. The caller is not inside DllMain or a thread-local's destructor. No exception or
// longjmp passes through its code, since the DLL's unwind data hides the VM's own function tables.
jitproof_status jitproof_publish_dll(const struct jitproof_agent *agent,
                                     const struct jitproof_dll *dll);

// Frees the cache, in place of VirtualFree, and leaves its files for the profiler. Null is
// allowed, and so is a call after `jitproof_close`.
//
// # Safety
//
// `dll` is null or reserved, and nothing uses it or its memory again.
void jitproof_release_dll(struct jitproof_dll *dll);

// Announces new code, before it first runs, and stores its id in `*id`, or 0 on failure. Any
// live code that it overlaps is freed.
//
// # Safety
//
// `agent` is null or open. Every other pointer, in `code` too, is null or valid.
jitproof_status jitproof_load(const struct jitproof_agent *agent,
                              const struct jitproof_code *code,
                              jitproof_id *id);

// Announces that code has moved, before it runs at its new addresses. Pass all of its ranges, with
// their bytes as they are now. To move code onto other code that is also moving, use a batch.
//
// # Safety
//
// `agent` is null or open. Every other pointer, in `ranges` too, is null or valid.
jitproof_status jitproof_move(const struct jitproof_agent *agent,
                              jitproof_id id,
                              const struct jitproof_range *ranges,
                              size_t range_count);

// Announces that code was patched in place. Pass all of its ranges, whole.
//
// # Safety
//
// As for `jitproof_move`.
jitproof_status jitproof_update(const struct jitproof_agent *agent,
                                jitproof_id id,
                                const struct jitproof_range *ranges,
                                size_t range_count);

// Announces that code is gone, before anything else runs at its addresses. For code that a later
// one has overlapped, it does nothing.
//
// # Safety
//
// `agent` is null or open.
jitproof_status jitproof_free(const struct jitproof_agent *agent, jitproof_id id);

// Announces several events with one write to each file. Consecutive moves are simultaneous, which
// a compaction needs. It stops at an event that is wrong: those before it stand, and
// `jitproof_last_error` starts with its index. `event_size` is `sizeof(jitproof_event)`.
//
// # Safety
//
// `agent` is null or open. Every other pointer, in `events` too, is null or valid.
jitproof_status jitproof_batch(const struct jitproof_agent *agent,
                               struct jitproof_event *events,
                               size_t event_count,
                               size_t event_size);

// As `jitproof_load`, with unwind rules from an `.eh_frame`, whose relative pointers are right if
// it stands at its `address`. The code gets no rules if part of it has no row, or a row that no
// rule can express. Data that describes no part of the code is an error.
//
// # Safety
//
// `agent` is null or open. Every other pointer, in `code` and `eh_frame` too, is null or valid.
jitproof_status jitproof_load_with_eh_frame(const struct jitproof_agent *agent,
                                            const struct jitproof_code *code,
                                            const struct jitproof_range *eh_frame,
                                            jitproof_id *id);

// Announces each function symbol of an ELF object, with its lines, inlined calls and unwind data.
// A section runs where `sections` says, or else at the address in its header, unless that is 0.
// Stores a handle in `*elf`, or null if it fails or announces nothing.
//
// # Safety
//
// `agent` is null or open. Every other pointer, in `sections` too, is null or valid.
jitproof_status jitproof_load_elf(const struct jitproof_agent *agent,
                                  const void *object,
                                  size_t size_bytes,
                                  const struct jitproof_section *sections,
                                  size_t section_count,
                                  struct jitproof_elf **elf);

// Announces that an object's functions are gone, and releases the handle, even if it fails. Null
// is allowed.
//
// # Safety
//
// `agent` is null or open. `elf` is null or from `jitproof_load_elf`, and is not used again.
jitproof_status jitproof_free_elf(const struct jitproof_agent *agent, struct jitproof_elf *elf);

// Why this thread's latest failed call failed, in UTF-8, or an empty string. It is never null,
// and is valid until the thread's next call to this library.
const char *jitproof_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* JITPROOF_H */

#ifndef JITPROOF_INLINE_H
#define JITPROOF_INLINE_H

// A description with its `struct_size`, a name and ranges, and zeros for the rest. C++ compilers
// warn of an initialiser that leaves fields out.
static inline jitproof_code jitproof_code_at(jitproof_text name, const jitproof_range *ranges, size_t range_count) {
  static jitproof_code zeros;
  jitproof_code code = zeros;
  code.struct_size = sizeof code;
  code.name = name;
  code.ranges = ranges;
  code.range_count = range_count;
  return code;
}

#endif
