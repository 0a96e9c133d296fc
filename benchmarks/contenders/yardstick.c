// examples/models/sentiment.rn written by hand in C: how fast generated code ought to be.
// The build defines N (a multiple of 16), and MAX_NODES and MAX_HEIGHT, the largest in any batch.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __AVX512F__
enum { LANES = 16, ROWS = 6, WIDE = 4 };
#else
enum { LANES = 8, ROWS = 6, WIDE = 2 };
#endif
enum { V = N / LANES, COLS = V < WIDE ? V : WIDE, ALONE = V < 8 ? V : 8, CLASSES = 5, CHUNK = 128 };
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int mask __attribute__((vector_size(4 * LANES)));
#define INLINE static inline __attribute__((always_inline))
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define UNROLL(i, n) _Pragma("GCC unroll 16") FOR(i, n)
#define ALIGNED static __attribute__((aligned(64)))

ALIGNED vec h[MAX_NODES][V], d[MAX_NODES][V], back[2][N][V], d_C[CLASSES][V], d_b[V];
static int order[MAX_NODES], slot[MAX_NODES], child[2][MAX_NODES], wave[MAX_HEIGHT + 3];

INLINE vec pick(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
INLINE float total(vec x) { float s = 0; UNROLL(i, LANES) s += x[i]; return s; }

INLINE vec tanh_vec(vec x) {  // (e^2x - 1) / (e^2x + 1), with e^r - 1 as a polynomial
    vec zero = {0};
    x = pick(x > 9, zero + 9, pick(x < -9, zero - 9, x)) * 2;
    vec k = (x * 1.44269504f + 12582912.f) - 12582912.f, r = x - k * 0.693359375f + k * 2.12194440e-4f;
    vec p = r + r * r * (0.5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f)))));
    vec scale = (vec)((__builtin_convertvector(k, mask) + 127) << 23), m = scale * p + (scale - 1);
    return m / (m + 2);
}

// out[r] += in[r] @ w, for a tile of rows that are reached through pointers.
INLINE void tile(int rows, int cols, vec **out, float **in, vec (*w)[V]) {
    for (int c0 = 0; c0 < V; c0 += cols) {
        vec sum[ROWS][8];
        UNROLL(r, rows) UNROLL(c, cols) sum[r][c] = out[r][c0 + c];
        FOR(k, N) UNROLL(r, rows) UNROLL(c, cols) sum[r][c] += in[r][k] * w[k][c0 + c];
        UNROLL(r, rows) UNROLL(c, cols) out[r][c0 + c] = sum[r][c];
    }
}

static void product(int first, int last, vec (*out)[V], int *to, vec (*in)[V], int *from, vec (*w)[V]) {
    for (int s = first; s < last;) {
        int left = last - s, rows = left >= ROWS ? ROWS : left >= 4 ? 4 : left >= 2 ? 2 : 1;
        vec *o[ROWS]; float *i[ROWS];
        FOR(r, rows) o[r] = out[to ? to[s + r] : s + r], i[r] = (float *)in[from ? from[s + r] : s + r];
        if (rows == ROWS) tile(ROWS, COLS, o, i, w);
        else if (rows == 4) tile(4, COLS, o, i, w);
        else if (rows == 2) tile(2, ALONE < 4 ? ALONE : 4, o, i, w);
        else tile(1, ALONE, o, i, w);
        s += rows;
    }
}

// w -= rate * (the children's states)^T @ d, over every inner node at once.
static void update(int first, int last, int *from, vec (*w)[V], float rate) {
    for (int s0 = first; s0 < last; s0 += CHUNK)
        for (int c0 = 0; c0 < V; c0 += COLS)
            for (int k0 = 0; k0 < N; k0 += 4) {
                vec sum[4][COLS] = {0};
                for (int s = s0; s < last && s < s0 + CHUNK; s++)
                    UNROLL(k, 4) UNROLL(c, COLS) sum[k][c] += ((float *)h[from[s]])[k0 + k] * d[s][c0 + c];
                UNROLL(k, 4) UNROLL(c, COLS) w[k0 + k][c0 + c] -= rate * sum[k][c];
            }
}

// One pass over the trees, with plain SGD unless rate is 0. A holds A1 and A2 transposed. Returns the summed loss.
double run(int trees, int batch, float rate, int *offset, int *left, int *right, int *height, int *word, int *label,
           vec (*A)[N][V], vec (*E)[V], vec *b, vec (*C)[V], float *bias) {
    double loss = 0;
    for (int t = 0; t < trees; t += batch) {
        int base = offset[t], count = offset[t + batch < trees ? t + batch : trees] - base, waves = 0;
        FOR(i, count) if (height[base + i] >= waves) waves = height[base + i] + 1;
        memset(wave, 0, (waves + 2) * sizeof(int));
        FOR(i, count) wave[height[base + i] + 2]++;
        FOR(w, waves) wave[w + 2] += wave[w + 1];
        FOR(i, count) order[slot[i] = wave[height[base + i] + 1]++] = base + i;
        for (int s = wave[1]; s < count; s++) child[0][s] = slot[left[order[s]] - base], child[1][s] = slot[right[order[s]] - base];

        FOR(s, wave[1]) FOR(c, V) h[s][c] = tanh_vec(E[word[order[s]]][c] + b[c]);
        for (int w = 1; w < waves; w++) {
            for (int s = wave[w]; s < wave[w + 1]; s++) FOR(c, V) h[s][c] = b[c];
            FOR(k, 2) product(wave[w], wave[w + 1], h, 0, h, child[k], A[k]);
            for (int s = wave[w]; s < wave[w + 1]; s++) FOR(c, V) h[s][c] = tanh_vec(h[s][c]);
        }
        float d_bias[CLASSES] = {0};
        if (rate) memset(d_C, 0, sizeof d_C), memset(d_b, 0, sizeof d_b);
        FOR(s, count) {
            vec dot[CLASSES] = {0};
            float p[CLASSES], top = -INFINITY, sum = 0;
            FOR(c, V) UNROLL(y, CLASSES) dot[y] += C[y][c] * h[s][c];
            FOR(y, CLASSES) p[y] = total(dot[y]) + bias[y], top = p[y] > top ? p[y] : top;
            loss -= p[label[order[s]]] - top;
            FOR(y, CLASSES) sum += p[y] = expf(p[y] - top);
            loss += logf(sum);
            if (!rate) continue;
            FOR(y, CLASSES) d_bias[y] += p[y] = p[y] / sum - (y == label[order[s]]);
            FOR(c, V) { vec g = {0}; UNROLL(y, CLASSES) g += p[y] * C[y][c], d_C[y][c] += p[y] * h[s][c]; d[s][c] = g; }
        }
        if (!rate) continue;

        FOR(k, 2) for (int i0 = 0; i0 < N; i0 += 8) FOR(j, N) UNROLL(i, 8) ((float *)back[k][j])[i0 + i] = ((float *)A[k][i0 + i])[j];
        for (int w = waves - 1; w >= 0; w--) {
            for (int s = wave[w]; s < wave[w + 1]; s++) FOR(c, V) d_b[c] += d[s][c] *= 1 - h[s][c] * h[s][c];
            if (w) FOR(k, 2) product(wave[w], wave[w + 1], d, child[k], d, 0, back[k]);
        }
        FOR(k, 2) update(wave[1], count, child[k], A[k], rate);
        FOR(s, wave[1]) FOR(c, V) E[word[order[s]]][c] -= rate * d[s][c];
        FOR(c, V) { b[c] -= rate * d_b[c]; FOR(y, CLASSES) C[y][c] -= rate * d_C[y][c]; }
        FOR(y, CLASSES) bias[y] -= rate * d_bias[y];
    }
    return loss;
}
