/* Random inputs. Each value is drawn from a table of 256, so a gigabyte takes under a second. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/dsa/dsa.h"

enum {
    TABLE_SIZE = 256,
    ALIGNMENT = 64,
};

/* Standard deviations. They give logits that spread by about 1, so the softmax is far from flat. */
#define CODE_SPREAD 150
#define CACHE_SPREAD 0.05F
#define QUERY_SPREAD 16

struct source {
    uint64_t state;
    uint8_t codes[TABLE_SIZE];
    uint16_t cached[TABLE_SIZE], asked[TABLE_SIZE];
};

uint64_t fak_dsa_random(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

/* Close to normal, and within 3.5 of 0. */
static float near_normal(uint64_t *state)
{
    uint64_t bits = fak_dsa_random(state);
    float sum = 0;
    for (int i = 0; i < 4; i++, bits >>= 16)
        sum += (float)(bits & 0xFFFF) / 0xFFFF - 0.5F;
    return sum * sqrtf(3);
}

static uint8_t e4m3_near(float size)
{
    uint8_t code = 0;
    while (code < 0x7E && dsa_from_e4m3(code) + dsa_from_e4m3(code + 1) < 2 * size)
        code++;
    return code;
}

/* Each value has its negative beside it. The first codes are zeros and subnormals. */
static void fill_tables(struct source *source)
{
    for (size_t i = 0; i < TABLE_SIZE; i += 2) {
        float size = fabsf(near_normal(&source->state));
        source->codes[i] = i < 6 ? (uint8_t)i : e4m3_near(size * CODE_SPREAD);
        source->codes[i + 1] = source->codes[i] | 0x80;
        source->cached[i] = dsa_to_bf16(size * CACHE_SPREAD);
        source->cached[i + 1] = source->cached[i] | 0x8000;
        source->asked[i] = dsa_to_bf16(size * QUERY_SPREAD);
        source->asked[i + 1] = source->asked[i] | 0x8000;
    }
}

/* Counts are multiples of 8. */
static void draw_codes(struct source *source, uint8_t *codes, size_t count)
{
    for (size_t at = 0; at < count; at += 8) {
        uint64_t bits = fak_dsa_random(&source->state), word = 0;
        for (int i = 0; i < 64; i += 8)
            word |= (uint64_t)source->codes[bits >> i & 0xFF] << i;
        memcpy(codes + at, &word, sizeof word);
    }
}

static void draw_bf16(struct source *source, const uint16_t *table, uint16_t *values, size_t count)
{
    for (size_t at = 0; at < count; at += 8) {
        uint64_t bits = fak_dsa_random(&source->state);
        for (size_t i = 0; i < 8; i++, bits >>= 8)
            values[at + i] = table[bits & 0xFF];
    }
}

static void draw_pages(struct source *source, uint8_t *pages, size_t bytes)
{
    for (uint8_t *page = pages; page < pages + bytes; page += DSA_PAGE_BYTES) {
        float *scales = (float *)(page + DSA_PAGE_KEYS * DSA_INDEX_DIM);
        draw_codes(source, page, DSA_PAGE_KEYS * DSA_INDEX_DIM);
        for (size_t key = 0; key < DSA_PAGE_KEYS; key++)
            scales[key] = (4 + near_normal(&source->state) / 2) / 1024;
    }
}

/* With scales that are powers of two, as the model's own quantiser gives. */
static void draw_decode_rows(struct source *source, uint8_t *rows, size_t bytes)
{
    for (uint8_t *row = rows; row < rows + bytes; row += DSA_DECODE_ROW_BYTES) {
        uint64_t bits = fak_dsa_random(&source->state);
        draw_codes(source, row, DSA_LATENT);
        for (size_t group = 0; group < DSA_LATENT / DSA_GROUP; group++)
            ((float *)(row + DSA_LATENT))[group] = bits >> group & 1 ? 0x1p-11F : 0x1p-12F;
        draw_bf16(source, source->cached, (uint16_t *)(row + DSA_ROPE_AT), DSA_ROPE);
    }
}

bool fak_dsa_buffers_make(const struct fak_dsa_problem *problem, uint64_t seed,
                          struct fak_dsa_buffers *buffers)
{
    *buffers = (struct fak_dsa_buffers){0};
    for (int number = 0; number < DSA_BUFFERS; number++) {
        void *memory;
        if (posix_memalign(&memory, ALIGNMENT, fak_dsa_buffer_bytes(problem, number)) != 0)
            return false;
        if (number >= DSA_INPUTS)
            memset(memory, 0x7F, fak_dsa_buffer_bytes(problem, number));
        fak_dsa_buffer_set(buffers, number, memory);
    }
    struct source source = {seed};
    size_t index_heads = dsa_rows(problem) * (size_t)problem->index_heads;
    size_t cache_bytes = (size_t)problem->batch * (size_t)problem->context * dsa_row_bytes(problem);
    fill_tables(&source);
    draw_codes(&source, buffers->index_q, index_heads * DSA_INDEX_DIM);
    for (size_t i = 0; i < index_heads; i++)
        buffers->weights[i] = near_normal(&source.state) / CODE_SPREAD /
                              sqrtf((float)problem->index_heads * DSA_INDEX_DIM);
    draw_pages(&source, buffers->index_k,
               (size_t)problem->batch * (size_t)dsa_pages(problem) * DSA_PAGE_BYTES);
    draw_bf16(&source, source.asked, buffers->q,
              dsa_rows(problem) * (size_t)problem->heads * DSA_KEY_DIM);
    if (problem->prefill)
        draw_bf16(&source, source.cached, (uint16_t *)buffers->kv, cache_bytes / 2);
    else
        draw_decode_rows(&source, buffers->kv, cache_bytes);
    return true;
}

void fak_dsa_buffers_free(struct fak_dsa_buffers *buffers)
{
    for (int number = 0; number < DSA_BUFFERS; number++)
        free(fak_dsa_buffer(buffers, number));
    *buffers = (struct fak_dsa_buffers){0};
}
