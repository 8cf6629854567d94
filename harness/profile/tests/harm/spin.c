/* Runs generated code at CODE and then at CODE + 0x40, and announces nothing: the tests write
 * the dump or map afterwards. Prints its pid, and the time before each of the two runs. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE ((void *)0x10000000)

/* nop; nop; nop; nop; 4: dec rdi; jnz 4; ret */
static const char SPIN[] = "\x90\x90\x90\x90\x48\xff\xcf\x75\xfb\xc3";

static long long nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int mark(const char *format) {
  char name[64];
  snprintf(name, sizeof name, format, getpid());
  int file = open(name, O_CREAT | O_RDWR, 0600);
  return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED;
}

int main(void) {
  char *code = mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (code != CODE || !mark("jit-%d.dump") || !mark("jit-1-%d.dump")) {
    perror("mmap");
    return 1;
  }
  printf("%d", getpid());
  for (char *at = code; at <= code + 0x40; at += 0x40) {
    memcpy(at, SPIN, sizeof SPIN);
    printf(" %lld", nanoseconds(CLOCK_MONOTONIC));
    long long until = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + 100000000;
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < until) {
      ((void (*)(long))at)(5000000);
    }
  }
  return 0;
}
