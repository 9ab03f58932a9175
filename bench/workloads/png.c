/* Draws a dial, encodes it as a PNG with stb_image_write, and decodes it with stb_image:
 * row filters, deflate and inflate, on a memory that grows. */
#include "workload.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#define STBIW_MALLOC(size) heap_resize(NULL, size)
#define STBIW_REALLOC heap_resize
#define STBIW_FREE(block) (void)(block)
#include <stb/stb_image_write.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_THREAD_LOCALS
#define STBI_MALLOC(size) heap_resize(NULL, size)
#define STBI_REALLOC heap_resize
#define STBI_FREE(block) (void)(block)
#include <stb/stb_image.h>

enum { WIDTH = 64, HEIGHT = 48, CHANNELS = 3 };

static uint8_t picture[HEIGHT][WIDTH][CHANNELS];

static void draw(void) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int ring = ((x - 32) * (x - 32) + (y - 24) * (y - 24)) / 40;
            picture[y][x][0] = (uint8_t)(ring % 3 == 0 ? 220 : 30);
            picture[y][x][1] = (uint8_t)(2 * x + y);
            picture[y][x][2] = (uint8_t)(ring < 6 ? 100 + random_below(6) : 0);
        }
    }
}

int run(void) {
    random_start();
    draw();
    int length, width, height, channels;
    uint8_t *file = stbi_write_png_to_mem(&picture[0][0][0], 0, WIDTH, HEIGHT, CHANNELS, &length);
    REQUIRE(file != NULL);
    uint8_t *decoded = stbi_load_from_memory(file, length, &width, &height, &channels, 4);
    REQUIRE(decoded != NULL && width == WIDTH && height == HEIGHT && decoded[1] == picture[0][0][1]);
    return (int)mix_bytes(mix_bytes(0, file, (size_t)length), decoded, WIDTH * HEIGHT * 4);
}
