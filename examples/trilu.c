/* A `cmd:` executor in C: Trilu on any fixed-width type. See docs/cmd-protocol.md.
 *
 *   cc -o trilu examples/trilu.c && opconform run --executor cmd:./trilu --op Trilu
 *
 * It reads the few protobuf fields that it needs by their numbers in onnx.proto, and assumes a
 * little-endian machine. A real runtime would hand the model to its own ONNX loader. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { uint8_t *data; uint64_t size; } Bytes;
typedef struct { int found; uint64_t number; Bytes bytes; } Field;
#define TEXT(s) ((Bytes){(uint8_t *)(s), strlen(s)})

static int equal(Bytes a, Bytes b) { return a.size == b.size && !memcmp(a.data, b.data, a.size); }

static uint64_t varint(uint8_t **at) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    value |= (uint64_t)(**at & 127) << shift;
    if (*(*at)++ < 128) return value;
  }
}

/* The nth occurrence of a field in a protobuf message. */
static Field field(Bytes message, uint64_t id, int nth) {
  for (uint8_t *at = message.data; at < message.data + message.size;) {
    uint64_t key = varint(&at), wire = key & 7;
    uint64_t number = wire == 1 ? 8 : wire == 5 ? 4 : varint(&at);
    Field found = {1, number, {at, wire ? number : 0}};
    if (key >> 3 == id && nth-- == 0) return found;
    at += found.bytes.size;
  }
  return (Field){0};
}

static void reply(uint32_t count, Bytes *parts) {
  fwrite("OPCF", 4, 1, stdout);
  fwrite(&count, 4, 1, stdout);
  for (uint32_t i = 0; i < count; i++) {
    fwrite(&parts[i].size, 8, 1, stdout);
    fwrite(parts[i].data, 1, parts[i].size, stdout);
  }
  fflush(stdout);
}

static void answer(const char *status, Bytes part) { reply(2, (Bytes[]){TEXT(status), part}); }

/* A tensor by name, from the feeds or else the graph's initializers. */
static Bytes tensor(Bytes name, Bytes graph, Bytes *feeds, int count) {
  for (int i = 0; i < count; i++)
    if (equal(field(feeds[i], 8, 0).bytes, name)) return feeds[i];
  for (int i = 0; field(graph, 5, i).found; i++)
    if (equal(field(field(graph, 5, i).bytes, 8, 0).bytes, name)) return field(graph, 5, i).bytes;
  return (Bytes){0};
}

static void run(Bytes model, Bytes *feeds, int count) {
  Bytes graph = field(model, 7, 0).bytes, node = field(graph, 1, 0).bytes;
  if (!equal(field(node, 4, 0).bytes, TEXT("Trilu"))) return answer("unsupported", TEXT("only Trilu"));
  Bytes input = tensor(field(node, 1, 0).bytes, graph, feeds, count);
  Bytes offset = field(tensor(field(node, 1, 1).bytes, graph, feeds, count), 9, 0).bytes;
  Field attribute = field(node, 5, 0);
  int upper = !attribute.found || field(attribute.bytes, 3, 0).number;
  if (field(input, 2, 0).number == 8) return answer("unsupported", TEXT("no strings"));

  int64_t k = 0, rank = 0, size = 1, rows = 0, columns = 0;
  for (; field(input, 1, rank).found; rank++)
    rows = columns, columns = field(input, 1, rank).number, size *= columns;
  if (rank < 2) return answer("error", TEXT("the input needs rank 2 or more"));
  if (offset.size == 8) memcpy(&k, offset.data, 8);
  else if (offset.size) return answer("error", TEXT("k must be one int64"));

  /* The output has the input's shape and type, so edit its raw_data and send it back. */
  Bytes values = field(input, 9, 0).bytes;
  for (int64_t i = 0; i < size; i++) {
    int64_t diagonal = i % columns - i / columns % rows, width = values.size / size;
    if (upper ? diagonal < k : diagonal > k) memset(values.data + i * width, 0, width);
  }
  answer("ok", input);
}

int main(void) {
  struct { char magic[4]; uint32_t count; } header;
  while (fread(&header, 8, 1, stdin)) {
    Bytes parts[header.count];
    for (Bytes *part = parts; part < parts + header.count; part++) {
      if (!fread(&part->size, 8, 1, stdin) || !(part->data = malloc(part->size + 1))) return 1;
      if (fread(part->data, 1, part->size, stdin) < part->size) return 1;
    }
    if (equal(parts[0], TEXT("hello")))
      reply(4, (Bytes[]){TEXT("ok"), TEXT("trilu-in-c"), TEXT("1.0"), TEXT("CPU")});
    else
      run(parts[1], parts + 2, header.count - 2);
    for (uint32_t i = 0; i < header.count; i++) free(parts[i].data);
  }
}
