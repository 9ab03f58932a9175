/* Measures one call of `add`, as firmware makes it, and prints the size of its instance. */
#include "board.h"
#include "guest.h"

static guest_instance instance;

int main(void) {
    int32_t sum = 0;
    if (guest_instantiate(&instance) != DAVIT_OK) return 1;
    board_start_count();
    davit_status status = guest_call_add(&instance, 40, 2, &sum);
    board_stop_count();
    board_print_decimal(sizeof instance);
    return status != DAVIT_OK || sum != 42;
}
