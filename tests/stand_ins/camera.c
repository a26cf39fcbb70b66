/* A stand-in /dev/video0, for LD_PRELOAD. OpenCV's real V4L2 code runs against it.
 *
 * Like a driver, it fills queued buffers at the frame rate, so a slow reader gets old frames.
 * Control files:
 *   camera_absent, camera_stall                unplugged; there, but silent
 *   camera_width, camera_height, camera_fps    fixed values; else it gives what is asked for
 *   camera_picture                             a YUYV frame; else grey
 * The top rows show the time of capture: the monotonic clock's milliseconds, as 32 bars. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/select.h>

#include "control.h"

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, name))
enum { BUFFERS = 4, BUFFER_BYTES = 1920 * 1088 * 2, CLOCK_ROWS = 8 };

static int camera = -1, owner, width, height, queue[BUFFERS], queued, sequence;
static double fps, filled_at[BUFFERS], last_filled_at;
static uint8_t *memory;

static int fail(int error) { return errno = error, -1; }

static int open_any(const char *path, int flags, va_list rest) {
  if (strcmp(path, "/dev/video0")) return REAL("open64")(path, flags, va_arg(rest, int));
  if (is_set("camera_absent")) return fail(ENOENT);
  int file = memfd_create("camera", MFD_CLOEXEC);
  if (camera >= 0) return file; /* a second opener gets no frames */
  if (ftruncate(file, BUFFERS * BUFFER_BYTES)) return -1;
  memory = mmap(NULL, BUFFERS * BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  width = number("camera_width", 640), height = number("camera_height", 480);
  fps = number("camera_fps", 30), queued = 0;
  owner = getpid();
  return camera = file;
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

int close(int file) {
  /* Not in a vfork child, which closes its own descriptors but shares these variables. */
  if (file == camera && file >= 0 && getpid() == owner) camera = -1, munmap(memory, BUFFERS * BUFFER_BYTES);
  return REAL("close")(file);
}

int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
  if (camera < 0 || !reads || camera >= count || !FD_ISSET(camera, reads))
    return REAL("select")(count, reads, writes, errors, timeout);
  double give_up_at = now() + (timeout ? timeout->tv_sec + timeout->tv_usec / 1e6 : 1e9);
  while (is_set("camera_stall") && !is_set("camera_absent")) {
    if (now() > give_up_at) return 0;
    usleep(10000);
    for (int i = 0; i < BUFFERS; i++) last_filled_at = filled_at[i] = now() + i * 1e-4;
  }
  if (queued) sleep_until(filled_at[queue[0]]);
  return 1;
}

static void draw(uint8_t *frame, double time) {
  if (!read_into("camera_picture", frame, width * height * 2)) memset(frame, 128, width * height * 2);
  uint32_t milliseconds = (uint64_t)(time * 1000);
  for (int i = 0; i < width * CLOCK_ROWS; i++) {
    frame[2 * i] = milliseconds >> (i % width * 32 / width) & 1 ? 235 : 16;
    frame[2 * i + 1] = 128;
  }
}

static int dequeue(struct v4l2_buffer *buffer) {
  if (!queued || is_set("camera_stall") || now() < filled_at[queue[0]]) return fail(EAGAIN);
  double time = filled_at[buffer->index = queue[0]];
  memmove(queue, queue + 1, --queued * sizeof *queue);
  draw(memory + buffer->index * BUFFER_BYTES, time);
  buffer->timestamp = (struct timeval){(time_t)time, (time - floor(time)) * 1e6};
  buffer->sequence = sequence++;
  buffer->bytesused = buffer->length = width * height * 2;
  return 0;
}

static int answer(unsigned request, void *argument) {
  struct v4l2_buffer *buffer = argument;
  struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
  struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
  switch (request) {
    case VIDIOC_QUERYCAP:
      *(struct v4l2_capability *)argument =
          (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
      return 0;
    case VIDIOC_S_FMT:
      if (format->width * format->height * 2 <= BUFFER_BYTES && format->width && format->height)
        width = number("camera_width", format->width), height = number("camera_height", format->height);
      /* fall through */
    case VIDIOC_G_FMT:
      *format = (struct v4l2_pix_format){.width = width, .height = height, .pixelformat = V4L2_PIX_FMT_YUYV,
                                         .bytesperline = width * 2, .sizeimage = width * height * 2};
      return 0;
    case VIDIOC_S_PARM:
      fps = number("camera_fps", (double)period->denominator / period->numerator);
      /* fall through */
    case VIDIOC_G_PARM:
      *period = (struct v4l2_fract){1, fps};
      return 0;
    case VIDIOC_REQBUFS:
      if (*(uint32_t *)argument > BUFFERS) *(uint32_t *)argument = BUFFERS;
      return queued = 0;
    case VIDIOC_QUERYBUF:
      buffer->length = width * height * 2, buffer->m.offset = buffer->index * BUFFER_BYTES;
      return 0;
    case VIDIOC_QBUF:
      if (queued == BUFFERS) return fail(EINVAL);
      last_filled_at = (floor(fmax(now(), last_filled_at) * fps + 0.001) + 1) / fps;
      filled_at[queue[queued++] = buffer->index] = last_filled_at;
      return 0;
    case VIDIOC_DQBUF: return dequeue(buffer);
    case VIDIOC_STREAMOFF: return queued = 0;
    case VIDIOC_G_INPUT: return *(int *)argument = 0;
    case VIDIOC_ENUMINPUT: case VIDIOC_S_INPUT: case VIDIOC_STREAMON: return 0;
    default: return fail(EINVAL);
  }
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (file != camera || file < 0) return REAL("ioctl")(file, request, argument);
  return is_set("camera_absent") ? fail(ENODEV) : answer(request, argument);
}
