/* A guest for the debugger. The test finds its lines by the words in their comments. */
__attribute__((import_module("env"), import_name("sense"))) int sense(int channel);

volatile int total;

static inline int sample(int channel) {
    return sense(channel) + 1; /* SENSE */
}

__attribute__((noinline)) int accumulate(int channel) {
    total += sample(channel); /* SAMPLE */
    total *= 3;               /* TRIPLE */
    return total ^ 5;         /* RETURN */
}

__attribute__((export_name("measure"))) int measure(int channel) {
    return accumulate(channel) - 2; /* ACCUMULATE */
}
