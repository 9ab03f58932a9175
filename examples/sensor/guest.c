/* Finds a sensor's most common reading. It trusts the sensor to give ten bits, which is its bug. */
__attribute__((import_name("read_sensor"))) int read_sensor(void);

static unsigned char seen[1024];
static int most_common;

__attribute__((export_name("sample"))) int sample(int count) {
    while (count-- > 0) {
        int reading = read_sensor();
        if (++seen[reading] > seen[most_common]) most_common = reading;
    }
    return most_common;
}
