/* Measures one call of a native object's `run`. */
#include "board.h"

int run(void);

int main(void) {
    board_start_count();
    int result = run();
    board_stop_count();
    board_print_decimal((uint32_t)result);
    return 0;
}
