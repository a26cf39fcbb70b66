/* A stand-in libedgetpu.so.1. Compiled models run through the real load_delegate against it.
 * Like Google's, its delegate crashes runtimes from 2.10 on, and it overwrites an int8 input.
 *
 * Control files:
 *   tpu_count, tpu_ms, tpu_open_ms   how many sticks; time for an invoke; time for an open
 *   tpu_<N>_absent                   that stick is unplugged
 *   tpu_<N>_cold                     it has no firmware until it is opened, and so is listed first
 *   tpu_pci                          they are PCIe devices, whose nodes are the files apex_<N>
 *   tpu_unlisted                     the listing is empty, yet an open works
 *   tpu_open_fails                   every open fails, and says why only at verbosity 1
 *   tpu_abort, tpu_hang, tpu_error   the next invoke does so, once
 *   tpu_always_hang, tpu_segfault    every invoke hangs; every load crashes
 *   tpu_map_fails                    every invoke aborts, as when the kernel cannot map a buffer
 *   tpu_runtime_version              what the library reports; below 14 it refuses every model
 *   replay-<bytes>                   the content of each output of that size
 * An output without a replay file is the input picture, sampled down, so it depends on the input.
 * One that is no picture, such as a table of candidates, has the lowest int8 throughout.
 * Listings, and opens that work, fail or are refused, are appended to tpu_log. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/file.h>

#include "control.h"

#ifndef RUNTIME_VERSION /* the legacy library has 13 */
#define RUNTIME_VERSION 14
#endif

/* As much of TFLite's C structs as is needed; these parts are the same from 2.5 to LiteRT 2.4. */
typedef struct { int size, data[]; } Ints;
typedef struct { int type; uint8_t *data; Ints *dims; char unused[16]; size_t bytes; char rest[64]; } Tensor;
typedef struct { Ints *inputs, *outputs, *intermediates, *temporaries; void *user_data; } Node;
typedef struct Context Context;
typedef struct {
  void *(*init)(Context *, const char *, size_t);
  void *free;
  int (*prepare)(Context *, Node *);
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
} Registration;
/* Google's library passes those 64 bytes by value. A runtime whose struct has grown reads on, into
 * whatever lies behind them. Zeros there would hide that, so here it is poison. */
typedef struct { Registration known; void *behind[16]; } PassedRegistration;
typedef struct { int type; void *refresh; } ExternalContext;
typedef struct Delegate {
  void *data;
  int (*prepare)(Context *, struct Delegate *);
  void *unused[3];
  int64_t flags;
  void *behind[4];
} Delegate;
struct Context {
  size_t tensor_count;
  int (*get_plan)(Context *, Ints **);
  Tensor *tensors;
  void *impl, *resize_tensor;
  void (*report_error)(Context *, const char *, ...);
  void *add_tensors;
  int (*get_node)(Context *, int, Node **, Registration **);
  int (*replace_nodes)(Context *, PassedRegistration, const Ints *, Delegate *);
  int threads;
  ExternalContext *(*get_external)(Context *, int);
  void (*set_external)(Context *, int, ExternalContext *);
};
typedef struct { int type; const char *path; } Device;
_Static_assert(sizeof(Tensor) == 112, "TfLiteTensor is 112 bytes on 64-bit systems");
_Static_assert(sizeof(Registration) == 64, "as in TFLite 2.5, which Google's library was built with");

enum { MOST_DEVICES = 4, PCI = 0, USB = 1 };
enum { INT8 = 9, EDGETPU_CONTEXT = 2, POISON = 0xA5, ALL_OUTPUTS = -1 };
static pthread_mutex_t one_request_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static int is_open[MOST_DEVICES], verbosity;
static intptr_t compiled_outputs; /* of the node that is being replaced */

static const char *device_flag(int device, const char *flag) {
  static __thread char name[64];
  snprintf(name, sizeof name, "tpu_%d_%s", device, flag);
  return name;
}

static int is_present(int device) {
  return device < number("tpu_count", 1) && !is_set(device_flag(device, "absent"));
}

static int list_present(int *devices) {
  int count = 0;
  for (int cold = 1; cold >= 0; cold--)
    for (int device = 0; device < MOST_DEVICES; device++)
      if (is_present(device) && is_set(device_flag(device, "cold")) == cold) devices[count++] = device;
  return count;
}

static int has_lost_a_device(void) {
  for (int device = 0; device < MOST_DEVICES; device++)
    if (is_open[device] && !is_present(device)) return 1;
  return 0;
}

static void note(const char *event, int device) {
  FILE *log = fopen(control_path("tpu_log"), "a");
  if (!log) return;
  fprintf(log, "%s %d %d\n", event, device, getpid());
  fclose(log);
}

static void sample_input(const Tensor *in, Tensor *out) {
  const int *from = in->dims->data, *to = out->dims->data;
  uint8_t *value = out->data;
  if (out->dims->size != 4) {
    memset(value, 0x80, out->bytes);
    return;
  }
  for (int y = 0; y < to[1]; y++)
    for (int x = 0; x < to[2]; x++)
      for (int c = 0; c < to[3]; c++) {
        int row = to[1] > 1 ? y * (from[1] - 1) / (to[1] - 1) : 0;
        int column = to[2] > 1 ? x * (from[2] - 1) / (to[2] - 1) : 0;
        *value++ = in->data[(row * from[2] + column) * from[3] + c % from[3]];
      }
}

/* The chip takes unsigned bytes, and the real library converts them where they lie. */
static void flip_signs(uint8_t *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] ^= 0x80;
}

static int invoke(Context *context, Node *node) {
  pthread_mutex_lock(&one_request_at_a_time);
  double done = now() + number("tpu_ms", 0) / 1000;
  if (take("tpu_abort") || has_lost_a_device()) {
    fputs("F driver/usb/usb_driver.cc:1148] transfer in failed. USB transfer error 5\n", stderr);
    abort();
  }
  if (is_set("tpu_map_fails")) {
    fputs("F port/default/port_from_tf/statusor.cc:38] Attempting to fetch value instead of handling error "
          "Failed precondition: Could not map pages : 6 (Cannot allocate memory)\n", stderr);
    abort();
  }
  if (take("tpu_hang") || is_set("tpu_always_hang"))
    for (;;) pause();
  int failed = take("tpu_error");
  if (failed) context->report_error(context, "Failed to execute request.");
  for (int i = 0; i < node->outputs->size && !failed; i++) {
    Tensor *output = &context->tensors[node->outputs->data[i]];
    char name[64];
    snprintf(name, sizeof name, "replay-%zu", output->bytes);
    if (!read_into(name, output->data, output->bytes))
      sample_input(&context->tensors[node->inputs->data[0]], output);
  }
  Tensor *input = &context->tensors[node->inputs->data[0]];
  if (input->type == INT8) flip_signs(input->data, input->bytes);
  sleep_until(done);
  pthread_mutex_unlock(&one_request_at_a_time);
  return failed;
}

static void *init(Context *context, const char *options, size_t size) {
  return (void *)compiled_outputs;
}

static int prepare_node(Context *context, Node *node) {
  if (!context->get_external(context, EDGETPU_CONTEXT)) {
    context->report_error(context, "Failed to retrieve TPU context.");
    return 1;
  }
  if (number("tpu_runtime_version", RUNTIME_VERSION) < 14) {
    context->report_error(context, "Failed to prepare for TPU. Failed precondition: Package requires "
                          "runtime version (14), which is newer than this runtime version (13).");
    return 1;
  }
  /* TFLite gives a delegate only the outputs that are read, and the real library wants them all. */
  intptr_t wanted = (intptr_t)node->user_data;
  if (wanted == ALL_OUTPUTS || wanted == node->outputs->size) return 0;
  context->report_error(context, "Failed to prepare for TPU. Internal: the number of outputs differs.");
  return 1;
}

#ifndef WITHOUT_CUSTOM_OP
static void *init_custom_op(Context *context, const char *options, size_t size) {
  return (void *)ALL_OUTPUTS; /* the node is the file's own, so it has lost none */
}

Registration *_ZN7edgetpu16RegisterCustomOpEv(void) { /* edgetpu::RegisterCustomOp() */
  static Registration op = {.init = init_custom_op, .prepare = prepare_node, .invoke = invoke};
  return &op;
}
#endif

static int prepare(Context *context, Delegate *delegate) {
  static ExternalContext device = {EDGETPU_CONTEXT};
  if (is_set("tpu_segfault")) raise(SIGSEGV);
  context->set_external(context, EDGETPU_CONTEXT, &device);
  Ints *plan;
  context->get_plan(context, &plan);
  int count = plan->size, indices[count];
  memcpy(indices, plan->data, sizeof indices); /* replacing a node changes the plan */
  for (int i = 0; i < count; i++) {
    Node *node;
    Registration *found;
    context->get_node(context, indices[i], &node, &found);
    if (!found->custom_name || strcmp(found->custom_name, "edgetpu-custom-op")) continue;
    compiled_outputs = node->outputs->size;
    PassedRegistration kernel = {{.init = init, .prepare = prepare_node, .invoke = invoke,
                                  .custom_name = "EdgeTpuDelegateForCustomOp", .version = 1}};
    memset(kernel.behind, POISON, sizeof kernel.behind);
    int one_node[] = {1, indices[i]};
    if (context->replace_nodes(context, kernel, (Ints *)one_node, delegate)) return 1;
  }
  return 0; /* also with no such node: a plain model then runs on the CPU, in silence */
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *on_error) {
  (void)on_error; /* the real library never calls it */
  const char *wanted = "";
  for (size_t i = 0; i < count; i++)
    if (!strcmp(keys[i], "device")) wanted = values[i];
  if (!strncmp(wanted, is_set("tpu_pci") ? "pci" : "usb", 3)) wanted += 3;
  int present[MOST_DEVICES], place = *wanted == ':' ? atoi(wanted + 1) : *wanted ? -1 : 0;
  if (place < 0 || place >= list_present(present)) return NULL;
  int device = present[place];
  sleep_until(now() + number("tpu_open_ms", 0) / 1000);
  if (is_set("tpu_open_fails")) {
    if (verbosity >= 1)
      fputs("I tflite/edgetpu_context_direct.cc:401] Failed to open device [Apex] at [stand-in]: "
            "Deadline exceeded: timed out\n", stderr);
    note("failed", device);
    return NULL;
  }
  if (!is_open[device]) {
    int owner = open(control_path(device_flag(device, "owner")), O_CREAT | O_RDONLY | O_CLOEXEC, 0666);
    if (flock(owner, LOCK_EX | LOCK_NB)) { /* a real stick would be reset under its first owner */
      close(owner);
      note("refused", device);
      return NULL;
    }
    is_open[device] = 1;
    take(device_flag(device, "cold"));
    note("opened", device);
  }
  Delegate *delegate = calloc(1, sizeof *delegate);
  memset(delegate->behind, POISON, sizeof delegate->behind);
  delegate->prepare = prepare;
  delegate->flags = 1; /* dynamic tensors allowed, or the custom op is reported as unresolved */
  return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }

Device *edgetpu_list_devices(size_t *count) {
  int present[MOST_DEVICES], type = is_set("tpu_pci") ? PCI : USB;
  *count = is_set("tpu_unlisted") ? 0 : list_present(present);
  note("listed", *count);
  if (!*count) return NULL;
  Device *devices = malloc(*count * (sizeof(Device) + 1024));
  for (size_t i = 0; i < *count; i++) {
    char name[32], *path = (char *)(devices + *count) + 1024 * i;
    snprintf(name, sizeof name, type == USB ? "usb-%d" : "apex_%d", present[i]);
    devices[i] = (Device){type, strcpy(path, control_path(name))};
  }
  return devices;
}

void edgetpu_free_devices(Device *devices) { free(devices); }
void edgetpu_verbosity(int level) { verbosity = level; }

const char *edgetpu_version(void) {
  static char text[64];
  snprintf(text, sizeof text, "BuildLabel(stand-in), RuntimeVersion(%.0f)", number("tpu_runtime_version", RUNTIME_VERSION));
  return text;
}
