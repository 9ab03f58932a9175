/* Paints a texture with stb_perlin's f32 noise, and compresses it to DXT5 with stb_dxt. */
#include "workload.h"

#define STB_PERLIN_IMPLEMENTATION
#include <stb/stb_perlin.h>
#define STB_DXT_IMPLEMENTATION
#include <stb/stb_dxt.h>

enum { SIDE = 32, TILE = 4 };

static uint8_t shade(float noise) {
    float level = 128.0f + 160.0f * noise;
    return (uint8_t)(level < 0.0f ? 0.0f : level > 255.0f ? 255.0f : level);
}

static void paint(uint8_t pixel[4], int x, int y, float depth) {
    float u = (float)x * 0.11f, v = (float)y * 0.07f;
    pixel[0] = shade(stb_perlin_fbm_noise3(u, v, depth, 2.0f, 0.5f, 3));
    pixel[1] = shade(stb_perlin_noise3(v, u, depth, 0, 0, 0));
    pixel[2] = (uint8_t)((pixel[0] + pixel[1]) / 2 ^ random_below(8));
    pixel[3] = (uint8_t)(255 - 3 * x - 2 * y);
}

int run(void) {
    random_start();
    float depth = (float)random_below(1000) / 64.0f;
    uint32_t sum = 0;
    for (int top = 0; top < SIDE; top += TILE) {
        for (int left = 0; left < SIDE; left += TILE) {
            uint8_t tile[TILE * TILE][4], block[16];
            for (int i = 0; i < TILE * TILE; i++) paint(tile[i], left + i % TILE, top + i / TILE, depth);
            for (int quality = STB_DXT_NORMAL; quality <= STB_DXT_HIGHQUAL; quality++) {
                stb_compress_dxt_block(block, &tile[0][0], 1, quality);
                sum = mix_bytes(sum, block, sizeof block);
            }
        }
    }
    return (int)sum;
}
