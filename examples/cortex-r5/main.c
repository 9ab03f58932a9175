/* Bounds a guest by fuel, with no timer. Newlib's own start-up code boots the core. */
#include <stdio.h>

#include "guest.h"

static guest_instance guest;

static void steps_from(int32_t n) {
    int32_t steps;
    guest_set_fuel(&guest, 1000);
    davit_status status = guest_call_steps(&guest, n, &steps);
    if (status == DAVIT_OK) {
        printf("from %d: %d steps, %u fuel left\n", (int)n, (int)steps, (unsigned)guest_fuel(&guest));
    } else {
        printf("from %d: %s\n", (int)n, davit_status_message(status));
        guest_recover(&guest);
    }
}

int main(void) {
    if (guest_instantiate(&guest) != DAVIT_OK) return 1;
    steps_from(27);
    steps_from(0);
    steps_from(6);
    return 0;
}
