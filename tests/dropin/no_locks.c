// When preloaded, makes every folder called no-locks behave like NFS without its lock service.

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation) {
  char link[32];
  char path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) < 0 || strstr(path, "/no-locks/") == NULL)
    return (int)syscall(SYS_flock, fd, operation);
  errno = ENOLCK;
  return -1;
}
