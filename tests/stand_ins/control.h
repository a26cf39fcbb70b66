/* Tests steer a stand-in through small files in the folder that STAND_IN_DIR names, so that a
 * setting holds for every process, and can change while they run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *control_path(const char *name) {
  static __thread char path[1024];
  const char *folder = getenv("STAND_IN_DIR");
  snprintf(path, sizeof path, "%s/%s", folder ? folder : "/nonexistent", name);
  return path;
}

static int is_set(const char *name) { return access(control_path(name), F_OK) == 0; }

/* True once: reading the flag clears it. */
static inline int take(const char *name) { return unlink(control_path(name)) == 0; }

static double number(const char *name, double otherwise) {
  FILE *file = fopen(control_path(name), "r");
  double value = otherwise;
  if (file) {
    if (fscanf(file, "%lf", &value) != 1) value = otherwise;
    fclose(file);
  }
  return value;
}

static int read_into(const char *name, void *buffer, size_t size) {
  FILE *file = fopen(control_path(name), "rb");
  if (!file) return 0;
  size_t count = fread(buffer, 1, size, file);
  fclose(file);
  return count == size;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void sleep_until(double when) {
  struct timespec time = {(time_t)when, (long)((when - (time_t)when) * 1e9)};
  while (now() < when) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}
