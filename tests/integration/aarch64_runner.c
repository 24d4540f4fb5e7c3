/* Runs compiled procedures for another process. A request is the procedure's number, the count of
   its arrays, and each one's length and bytes. The answer is the first array: the memory. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ARRAYS = 16 };

extern void (*const procedures[])();

static int64_t number(void) {
  int64_t value;
  if (fread(&value, sizeof value, 1, stdin) != 1) exit(0);
  return value;
}

int main(void) {
  for (;;) {
    const int64_t which = number(), count = number();
    int64_t sizes[MOST_ARRAYS] = {0};
    void *a[MOST_ARRAYS] = {0};
    if (count > MOST_ARRAYS) return 1;
    for (int i = 0; i < count; ++i) {
      sizes[i] = number();
      a[i] = malloc(sizes[i] + 1);
      if (fread(a[i], 1, sizes[i], stdin) != (size_t)sizes[i]) return 1;
    }
    procedures[which](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                      a[12], a[13], a[14], a[15]);
    fwrite(a[0], 1, sizes[0], stdout);
    fflush(stdout);
    for (int i = 0; i < count; ++i) free(a[i]);
  }
}
