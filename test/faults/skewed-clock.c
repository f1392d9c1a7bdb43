// Preloaded into a server, moves its wall clock by the seconds in SKEW_FILE, which a test may rewrite. It asks the
// kernel directly and allocates nothing, because jemalloc reads the clock while it starts: that is what makes
// libfaketime hang under Redis.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile int32_t *skew;

int clock_gettime(clockid_t clock, struct timespec *now) {
  if (!skew) skew = mmap(0, sizeof *skew, PROT_READ, MAP_SHARED, open(SKEW_FILE, O_RDONLY), 0);
  int result = syscall(SYS_clock_gettime, clock, now);
  if (result == 0 && clock == CLOCK_REALTIME) now->tv_sec += *skew;
  return result;
}

int gettimeofday(struct timeval *now, void *zone) {
  struct timespec precise;
  clock_gettime(CLOCK_REALTIME, &precise);
  now->tv_sec = precise.tv_sec;
  now->tv_usec = precise.tv_nsec / 1000;
  return 0;
}

time_t time(time_t *out) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return out ? (*out = now.tv_sec) : now.tv_sec;
}
