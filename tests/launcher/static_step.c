// Becomes the program that REAL_STEP names, with the same arguments.

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  (void)argc;
  char* real = getenv("REAL_STEP");
  if (real != NULL) execv(argv[0] = real, argv);
  return 127;
}
