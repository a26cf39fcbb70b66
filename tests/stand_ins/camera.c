/* A stand-in /dev/video0, for LD_PRELOAD. OpenCV's real V4L2 code runs against it.
 *
 * Like a driver, it fills queued buffers at the frame rate, so a slow reader gets old frames, and
 * a frame costs the reader next to no CPU time. Like the boards' CSI driver, it lets anyone open
 * it, and any open or close, in any process, stops the frames of whoever had it open before.
 * Control files:
 *   camera_absent, camera_stall, camera_forbidden   unplugged; there, but silent; not for this user
 *   camera_count                               so many cameras, from /dev/video0 on (default 1)
 *   camera_width, camera_height, camera_fps    fixed values; else it gives what is asked for
 *   camera_picture                             a YUYV frame; else grey
 *   camera_coral    the Coral camera: five sizes and two rates, and EINVAL for anything else
 *   camera_webcam   a USB 2 webcam: YUYV is slow at large sizes, and MJPG is not. It takes the
 *                   nearest mode to what is asked for, and answers a second user with EBUSY
 *   camera_bgr      it gives only BGR24
 *   camera_FOURCC_WxH                          the frame for one mode, as the driver gives it
 * It appends "o" and "c" to camera_log_N for each open and close, and the format for each start.
 * The top rows of YUYV show the time of capture: the monotonic clock's milliseconds, as 32 bars. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "control.h"

#define REAL(name) ({ static void *real; (int (*)())(real ? real : (real = dlsym(RTLD_NEXT, name))); })
#define YUYV V4L2_PIX_FMT_YUYV
#define MJPG V4L2_PIX_FMT_MJPEG
#define BGR3 V4L2_PIX_FMT_BGR24
enum { HANDLES = 16, BUFFERS = 4, BUFFER_BYTES = 10 << 20, CLOCK_ROWS = 8 };

typedef struct { uint32_t format; int width, height; double rates[5]; } Mode; /* fastest first */
static const Mode CORAL[] = {{YUYV, 640, 480, {30}},      {YUYV, 720, 480, {30}},   {YUYV, 1280, 720, {30}},
                             {YUYV, 1920, 1080, {30, 15}}, {YUYV, 2592, 1944, {15}}, {0}};
static const Mode WEBCAM[] = {{YUYV, 640, 480, {30, 15, 10, 5}},  {YUYV, 1280, 720, {10, 5}},
                              {MJPG, 640, 480, {30, 15, 10, 5}},  {MJPG, 1280, 720, {30, 15, 10, 5}},
                              {MJPG, 1920, 1080, {30, 15, 10, 5}}, {0}};

typedef struct {
  int is_open, file, owner, log, width, height, queue[BUFFERS], queued, sequence, used[BUFFERS];
  const Mode *modes, *mode; /* NULL for a camera that gives what is asked for */
  uint32_t format;
  off_t log_size; /* after this handle's own last entry */
  double fps, filled_at[BUFFERS], last_filled_at, picture_version[BUFFERS];
  uint8_t *memory;
} Camera;
static Camera cameras[HANDLES];

static int fail(int error) { return errno = error, -1; }

static Camera *camera_of(int file) {
  for (Camera *c = cameras; c < cameras + HANDLES; c++)
    if (c->is_open == 1 && c->file == file) return c;
  return NULL;
}

static void note(Camera *c, const void *text, size_t size) {
  if (write(c->log, text, size) > 0) c->log_size += size;
}

static int is_silent(Camera *c) {
  int was_reset = c->modes != WEBCAM && c->log >= 0 && lseek(c->log, 0, SEEK_END) != c->log_size;
  return was_reset || is_set("camera_stall");
}

static int frame_bytes(Camera *c) { return c->width * c->height * (c->format == BGR3 ? 3 : 2); }

static int open_any(const char *path, int flags, va_list rest) {
  if (strncmp(path, "/dev/video", 10)) return REAL("open64")(path, flags, va_arg(rest, int));
  int index = atoi(path + 10);
  if (is_set("camera_absent") || index >= number("camera_count", 1)) return fail(ENOENT);
  if (is_set("camera_forbidden")) return fail(EACCES);
  Camera *c = cameras;
  while (!__sync_bool_compare_and_swap(&c->is_open, 0, -1))
    if (++c == cameras + HANDLES) return fail(EMFILE);
  *c = (Camera){.is_open = -1, .file = memfd_create("camera", MFD_CLOEXEC), .owner = getpid()};
  if (ftruncate(c->file, BUFFERS * BUFFER_BYTES)) return -1;
  c->memory = mmap(NULL, BUFFERS * BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, c->file, 0);
  c->mode = c->modes = is_set("camera_coral") ? CORAL : is_set("camera_webcam") ? WEBCAM : NULL;
  c->format = is_set("camera_bgr") ? BGR3 : YUYV;
  c->width = number("camera_width", 640), c->height = number("camera_height", 480);
  c->fps = number("camera_fps", 30);
  char name[32];
  snprintf(name, sizeof name, "camera_log_%d", index);
  c->log = REAL("open64")(control_path(name), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  note(c, "o", 1);
  c->log_size = lseek(c->log, 0, SEEK_CUR);
  __atomic_store_n(&c->is_open, 1, __ATOMIC_RELEASE);
  return c->file;
}

#define OPENER(name) \
  int name(const char *path, int flags, ...) { \
    va_list rest; \
    va_start(rest, flags); \
    int file = open_any(path, flags, rest); \
    va_end(rest); \
    return file; \
  }
OPENER(open)
OPENER(open64)

/* Tests that run at once each have a /dev/video0 of their own, so each needs a lock of its own.
 * A lock is an abstract socket named after the device: this adds the control folder's number. */
static int with_own_lock(int (*call)(), int file, const struct sockaddr *address, socklen_t size) {
  static const char lock[] = "\0coralseg:/dev/video";
  struct sockaddr_un own = {0};
  struct stat folder;
  if (size > sizeof own - sizeof folder.st_ino) return call(file, address, size);
  memcpy(&own, address, size);
  if (own.sun_family == AF_UNIX && !memcmp(own.sun_path, lock, sizeof lock - 1) && !stat(control_path(""), &folder)) {
    memcpy((char *)&own + size, &folder.st_ino, sizeof folder.st_ino);
    return call(file, &own, size + sizeof folder.st_ino);
  }
  return call(file, address, size);
}

int bind(int file, const struct sockaddr *address, socklen_t size) {
  return with_own_lock(REAL("bind"), file, address, size);
}

int connect(int file, const struct sockaddr *address, socklen_t size) {
  return with_own_lock(REAL("connect"), file, address, size);
}

int close(int file) {
  Camera *c = camera_of(file);
  /* Not in a vfork child, which closes its own descriptors but shares these variables. */
  if (c && getpid() == c->owner) {
    note(c, "c", 1);
    REAL("close")(c->log);
    munmap(c->memory, BUFFERS * BUFFER_BYTES);
    __atomic_store_n(&c->is_open, 0, __ATOMIC_RELEASE);
  }
  return REAL("close")(file);
}

int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
  Camera *c = reads && count && FD_ISSET(count - 1, reads) ? camera_of(count - 1) : NULL;
  if (!c) return REAL("select")(count, reads, writes, errors, timeout);
  double give_up_at = now() + (timeout ? timeout->tv_sec + timeout->tv_usec / 1e6 : 1e9);
  while (is_silent(c) && !is_set("camera_absent")) {
    if (now() > give_up_at) return 0;
    usleep(10000);
    for (int i = 0; i < BUFFERS; i++) c->last_filled_at = c->filled_at[i] = now() + i * 1e-4;
  }
  if (c->queued) sleep_until(c->filled_at[c->queue[0]]);
  return 1;
}

/* Reads the picture only when it has changed: a real frame comes by DMA, at no cost. */
static void draw_picture(Camera *c, int index, uint8_t *frame) {
  char name[64];
  snprintf(name, sizeof name, "camera_%.4s_%dx%d", (char *)&c->format, c->width, c->height);
  struct stat file = {0};
  int is_for_mode = !stat(control_path(name), &file);
  if (!is_for_mode) stat(control_path(strcpy(name, "camera_picture")), &file);
  double version = 1 + file.st_ino + file.st_mtim.tv_sec % 1000 * 1e9 + file.st_mtim.tv_nsec;
  if (version == c->picture_version[index]) return;
  c->picture_version[index] = version;
  c->used[index] = is_for_mode && file.st_size < frame_bytes(c) ? file.st_size : frame_bytes(c);
  if (!read_into(name, frame, c->used[index])) memset(frame, 128, c->used[index]);
}

static void draw_clock(Camera *c, uint8_t *frame, double time) {
  uint32_t milliseconds = (uint64_t)(time * 1000);
  for (int x = 0; x < c->width; x++) {
    frame[2 * x] = milliseconds >> (x * 32 / c->width) & 1 ? 235 : 16;
    frame[2 * x + 1] = 128;
  }
  for (int row = 1; row < CLOCK_ROWS; row++) memcpy(frame + row * 2 * c->width, frame, 2 * c->width);
}

static int dequeue(Camera *c, struct v4l2_buffer *buffer) {
  if (!c->queued || now() < c->filled_at[c->queue[0]] || is_silent(c)) return fail(EAGAIN);
  double time = c->filled_at[buffer->index = c->queue[0]];
  memmove(c->queue, c->queue + 1, --c->queued * sizeof *c->queue);
  uint8_t *frame = c->memory + buffer->index * BUFFER_BYTES;
  draw_picture(c, buffer->index, frame);
  if (c->format == YUYV) draw_clock(c, frame, time);
  buffer->timestamp = (struct timeval){(time_t)time, (time - floor(time)) * 1e6};
  buffer->sequence = c->sequence++;
  buffer->length = frame_bytes(c), buffer->bytesused = c->used[buffer->index];
  return 0;
}

static int set_format(Camera *c, const struct v4l2_pix_format *asked) {
  int width = asked->width, height = asked->height;
  if (!c->modes) {
    if (width && height && width * height * 3 <= BUFFER_BYTES)
      c->width = number("camera_width", width), c->height = number("camera_height", height);
    return 0;
  }
  if (c->modes == WEBCAM && flock(c->log, LOCK_EX | LOCK_NB)) return fail(EBUSY);
  uint32_t format = c->modes == WEBCAM && asked->pixelformat != MJPG ? YUYV : asked->pixelformat;
  const Mode *best = NULL;
  int least = c->modes == CORAL ? 1 : INT32_MAX;
  for (const Mode *mode = c->modes; mode->format; mode++) {
    int distance = abs(mode->width - width) + abs(mode->height - height);
    if (mode->format == format && distance < least) best = mode, least = distance;
  }
  if (!best) return fail(EINVAL);
  c->mode = best, c->format = format, c->width = best->width, c->height = best->height;
  c->fps = best->rates[0];
  return 0;
}

static int set_rate(Camera *c, double asked) {
  if (!c->modes) return c->fps = number("camera_fps", asked), 0;
  if (c->modes == CORAL) asked = fmin(30, fmax(15, asked));
  double best = c->mode->rates[0];
  for (const double *rate = c->mode->rates; *rate; rate++)
    if (fabs(*rate - asked) < fabs(best - asked)) best = *rate;
  if (c->modes == CORAL && best != asked) return fail(EINVAL);
  return c->fps = best, 0;
}

static int answer(Camera *c, unsigned request, void *argument) {
  struct v4l2_buffer *buffer = argument;
  struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
  struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
  switch (request) {
    case VIDIOC_QUERYCAP:
      *(struct v4l2_capability *)argument =
          (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
      return 0;
    case VIDIOC_S_FMT:
      if (set_format(c, format)) return -1;
      /* fall through */
    case VIDIOC_G_FMT:
      *format = (struct v4l2_pix_format){.width = c->width, .height = c->height, .pixelformat = c->format,
                                         .bytesperline = c->format == MJPG ? 0 : frame_bytes(c) / c->height,
                                         .sizeimage = frame_bytes(c)};
      return 0;
    case VIDIOC_S_PARM:
      if (set_rate(c, (double)period->denominator / period->numerator)) return -1;
      /* fall through */
    case VIDIOC_G_PARM:
      *period = (struct v4l2_fract){1, c->fps};
      return 0;
    case VIDIOC_REQBUFS:
      if (*(uint32_t *)argument > BUFFERS) *(uint32_t *)argument = BUFFERS;
      memset(c->picture_version, 0, sizeof c->picture_version);
      return c->queued = 0;
    case VIDIOC_QUERYBUF:
      buffer->length = frame_bytes(c), buffer->m.offset = buffer->index * BUFFER_BYTES;
      return 0;
    case VIDIOC_QBUF:
      if (c->queued == BUFFERS) return fail(EINVAL);
      c->last_filled_at = (floor(fmax(now(), c->last_filled_at) * c->fps + 0.001) + 1) / c->fps;
      c->filled_at[c->queue[c->queued++] = buffer->index] = c->last_filled_at;
      return 0;
    case VIDIOC_DQBUF: return dequeue(c, buffer);
    case VIDIOC_STREAMON: return note(c, &c->format, 4), 0;
    case VIDIOC_STREAMOFF: return c->queued = 0;
    case VIDIOC_G_INPUT: return *(int *)argument = 0;
    case VIDIOC_ENUMINPUT: case VIDIOC_S_INPUT: return 0;
    default: return fail(EINVAL);
  }
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  Camera *c = camera_of(file);
  if (!c) return REAL("ioctl")(file, request, argument);
  return is_set("camera_absent") ? fail(ENODEV) : answer(c, request, argument);
}
