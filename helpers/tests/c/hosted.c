/* Ordinary C that makes a compiler call helpers. It includes no header, so any target can compile
 * it, and exits with the number of the first result that is wrong. */

int bcmp(const void *, const void *, __SIZE_TYPE__);

typedef struct {
    unsigned char bytes[1000];
} Large;

#ifdef __SIZEOF_INT128__
typedef unsigned __int128 Wide;
#else
typedef unsigned long long Wide;
#endif

static Large first, second;
static volatile __SIZE_TYPE__ length = 700;
static volatile Wide dividend = (Wide)1 << (8 * sizeof(Wide) - 2), divisor = 3;
static volatile double angle = 7.5, turn = 2;

__attribute__((noinline)) void assign(Large *to, const Large *from) { *to = *from; }

int main(void) {
    __builtin_memset(&first, 7, length);
    assign(&second, &first);
    __builtin_memmove(second.bytes + 1, second.bytes, length);
    if (__builtin_memcmp(&first, &second, length) != 0) return 1;
    if (__builtin_memcmp(&first, &second, length + 1) >= 0) return 2;
    __builtin_memset(&second, 0, length);
    if (bcmp(&first, &second, length) == 0) return 3;
    if (dividend / divisor * 3 + 1 != dividend) return 4;
#ifdef REMAINDER
    if (__builtin_fmod(angle, turn) != 1.5 || __builtin_fmodf((float)angle, (float)turn) != 1.5f) return 5;
#endif
    return 0;
}
