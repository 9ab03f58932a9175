/* Measures one call of `run` through the header that Davit wrote. */
#include "board.h"
#include "guest.h"

static guest_instance instance;

int main(void) {
    int32_t result = 0;
    davit_status status = guest_instantiate(&instance);
    if (status == DAVIT_OK) {
        board_start_count();
        status = guest_call_run(&instance, &result);
        board_stop_count();
    }
    if (status != DAVIT_OK) {
        board_print(davit_status_message(status));
        return 1;
    }
    board_print_decimal((uint32_t)result);
    return 0;
}
