/* From a grid of class scores to the mask, the class counts and the overlay, in one pass.
 *
 * A cell lies between four grid points. Where all four have the same winner, it wins the whole
 * cell; only the other cells are interpolated. A band is one row of cells. Each band is counted and
 * tinted as soon as it is decoded, while it is still in the cache.
 *
 * Nothing is checked here: native.py, the only caller, checks it all. Arrays are contiguous. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CLASSES = 256, STRETCH = 16 };
enum { IDS, UINT8, INT8, FLOAT32 };

const uint32_t source_crc = SOURCE_CRC; /* from setup.py, so that an outdated build is noticed */

typedef struct {       /* where a row or column of pixels lies in the grid */
  int32_t from, to;    /* the grid points on either side */
  int32_t cell_end;    /* the first pixel of the next cell */
  float weight;        /* the share of `to` */
} Place;

typedef struct {
  const uint8_t *winners; /* (height, width): the best class at each point */
  const void *scores;     /* (height, width, classes); not read if `type` is IDS */
  const Place *rows, *columns;
  int32_t width, classes, type;
  int32_t rounded;        /* round interpolated scores, as a quantised resize does */
  float step;             /* what a column's weight gains from pixel to pixel */
} Grid;

typedef struct { /* a class that may win somewhere in a cell */
  float corners[4];  /* its scores: top left, top right, bottom left, bottom right */
  float left, slope; /* along the row in hand, its score is left + slope * weight */
  uint8_t id;
} Rival;

typedef struct { /* a tinted byte is (byte * keep + add) / 256 */
  uint16_t keep, add[3];
} Tint;

typedef struct { /* what stays the same down each column until its class changes */
  uint16_t *add; /* for each byte of a row of the image */
  uint8_t *keep;
} RowTint;

static float score_at(const Grid *grid, size_t index) {
  if (grid->type == UINT8) return ((const uint8_t *)grid->scores)[index];
  if (grid->type == INT8) return ((const int8_t *)grid->scores)[index];
  return ((const float *)grid->scores)[index];
}

/* The classes that no corner's winner beats at all four corners, by rising id. Never none. */
static int find_rivals(const Grid *grid, const size_t points[4], Rival *rivals) {
  float leaders[4][4];
  for (int leader = 0; leader < 4; leader++)
    for (int i = 0; i < 4; i++)
      leaders[leader][i] = score_at(grid, points[i] * grid->classes + grid->winners[points[leader]]);

  int count = 0;
  for (int id = 0; id < grid->classes; id++) {
    float *own = rivals[count].corners;
    for (int i = 0; i < 4; i++) own[i] = score_at(grid, points[i] * grid->classes + id);
    int beaten = 0;
    for (int leader = 0; leader < 4 && !beaten; leader++) {
      const float *best = leaders[leader];
      beaten = own[0] < best[0] && own[1] < best[1] && own[2] < best[2] && own[3] < best[3];
    }
    if (!beaten) rivals[count++].id = id;
  }
  return count;
}

/* One row of a cell. Scores are straight lines along it, so a winner's run ends where a steeper
 * line crosses its own, and the pixels between need no look. A tie goes to the lower id. */
static void decode_row(const Grid *grid, const Rival *rivals, int count, ptrdiff_t x, uint8_t *row,
                       int64_t *counts) {
  for (ptrdiff_t end = grid->columns[x].cell_end, run; x < end; x += run) {
    const Rival *winner = rivals;
    float weight = grid->columns[x].weight, best = -INFINITY;
    for (const Rival *rival = rivals; rival < rivals + count; rival++) {
      float score = rival->left + rival->slope * weight;
      if (grid->rounded) score = floorf(score + 0.5f);
      if (score > best) best = score, winner = rival;
    }
    run = grid->rounded ? 1 : end - x; /* rounded scores are no straight lines */
    for (const Rival *rival = rivals; rival < rivals + count && run > 1; rival++) {
      float gain = (rival->slope - winner->slope) * grid->step;
      float lead = best - (rival->left + rival->slope * weight);
      /* A hair short, so that a pixel on the crossing itself gets a look of its own. */
      if (gain > 0 && lead < gain * run) run = lead > gain ? ceilf(lead / gain - 0.01f) : 1;
    }
    if (run > end - x) run = end - x; /* whatever floats round to, never past the cell */
    memset(row + x, winner->id, run);
    counts[winner->id] += run;
  }
}

static void decode_cell(const Grid *grid, const size_t points[4], ptrdiff_t y, ptrdiff_t x,
                        uint8_t *mask, ptrdiff_t width, int64_t *counts) {
  Rival rivals[MOST_CLASSES];
  int count = find_rivals(grid, points, rivals);
  for (ptrdiff_t end = grid->rows[y].cell_end; y < end; y++) {
    float weight = grid->rows[y].weight;
    for (Rival *rival = rivals; rival < rivals + count; rival++) {
      const float *at = rival->corners;
      rival->left = at[0] + (at[2] - at[0]) * weight;
      rival->slope = at[1] + (at[3] - at[1]) * weight - rival->left;
    }
    decode_row(grid, rivals, count, x, mask + y * width, counts);
  }
}

/* From scores, it also counts the classes, a cell or a run at a time. */
static void decode_band(const Grid *grid, ptrdiff_t top, uint8_t *mask, ptrdiff_t width,
                        int64_t *counts) {
  const Place band = grid->rows[top], *columns = grid->columns;
  const size_t above = (size_t)band.from * grid->width, below = (size_t)band.to * grid->width;
  const uint8_t *winners = grid->winners;
  uint8_t *first = mask + top * width;
  if (grid->step < 1.0f / STRETCH) /* cells are wide enough for memset to pay */
    for (ptrdiff_t x = 0; x < width; x = columns[x].cell_end)
      memset(first + x, winners[above + columns[x].from], columns[x].cell_end - x);
  else
    for (ptrdiff_t x = 0; x < width; x++) first[x] = winners[above + columns[x].from];
  for (ptrdiff_t y = top + 1; y < band.cell_end; y++) memcpy(mask + y * width, first, width);
  if (grid->type == IDS) return;

  for (ptrdiff_t x = 0; x < width; x = columns[x].cell_end) {
    const size_t from = columns[x].from, to = columns[x].to;
    const size_t points[4] = {above + from, above + to, below + from, below + to};
    const uint8_t id = winners[points[0]];
    if (winners[points[1]] != id || winners[points[2]] != id || winners[points[3]] != id)
      decode_cell(grid, points, top, x, mask, width, counts);
    else
      counts[id] += (int64_t)(band.cell_end - top) * (columns[x].cell_end - x);
  }
}

/* The first column from `x` on whose class differs from the row above, or `width`. */
static ptrdiff_t next_change(const uint8_t *row, ptrdiff_t x, ptrdiff_t width) {
  for (uint64_t now[2], before[2]; x + STRETCH <= width; x += STRETCH) {
    memcpy(now, row + x, STRETCH), memcpy(before, row - width + x, STRETCH);
    if ((now[0] ^ before[0]) | (now[1] ^ before[1])) break;
  }
  while (x < width && row[x] == row[x - width]) x++;
  return x;
}

static void set_tint(RowTint row, ptrdiff_t x, Tint tint) {
  for (int i = 0; i < 3; i++) row.keep[3 * x + i] = tint.keep, row.add[3 * x + i] = tint.add[i];
}

/* In 16 bits and with no look-up, so that the compiler can do 16 bytes at a time. */
static void tint_row(const uint8_t *restrict image, const uint8_t *restrict keep,
                     const uint16_t *restrict add, uint8_t *restrict overlay, ptrdiff_t bytes) {
  for (ptrdiff_t i = 0; i < bytes; i++) overlay[i] = (uint16_t)(image[i] * keep[i] + add[i]) >> 8;
}

/* Without a grid, the mask is read, not written. Without an image, there is no overlay. `counts`
 * is NULL, or zeros for each of MOST_CLASSES. Returns 0, or 1 if memory ran out. */
int render(const Grid *grid, uint8_t *mask, ptrdiff_t height, ptrdiff_t width, int64_t *counts,
           const uint8_t *image, const Tint *tints, uint8_t *overlay) {
  const ptrdiff_t bytes = 3 * width;
  RowTint tint = {malloc(bytes * sizeof *tint.add), malloc(bytes)};
  const int failed = !tint.add || !tint.keep;
  /* Scores are counted as they are decoded. Ids and a given mask are counted row by row, below. */
  int64_t unasked[MOST_CLASSES] = {0}, *band_counts = unasked;
  if (counts && grid && grid->type != IDS) band_counts = counts, counts = NULL;

  for (ptrdiff_t y = 0; y < height && !failed; y++) {
    if (grid && (y == 0 || y == grid->rows[y - 1].cell_end))
      decode_band(grid, y, mask, width, band_counts);
    if (!counts && !image) continue;
    /* Most of a row is like the one above. A class that enters a column is given all the rows
     * below, and gives back what is left of them when another takes its place. */
    const uint8_t *row = mask + y * width;
    for (ptrdiff_t x = 0; x < width; x++) {
      if (y && row[x] == row[x - width] && (x = next_change(row, x, width)) == width) break;
      if (counts) counts[row[x]] += height - y;
      if (counts && y) counts[row[x - width]] -= height - y;
      if (image) set_tint(tint, x, tints[row[x]]);
    }
    if (image) tint_row(image + y * bytes, tint.keep, tint.add, overlay + y * bytes, bytes);
  }
  free(tint.add), free(tint.keep);
  return failed;
}
