// Which programs are compilers, by name. In C and with no library, since the preload has it too.
#ifndef CUJIT_CLIENT_LAUNCHER_COMPILER_NAMES_H_
#define CUJIT_CLIENT_LAUNCHER_COMPILER_NAMES_H_

// Set for every process that a launcher starts, so that none is handed to a launcher again.
#define CUJIT_LAUNCHED_VARIABLE "CUJIT_LAUNCHED"

// Whether the text from `name` to `end` is `word`, alone or after a dash as in
// x86_64-linux-gnu-gcc.
static inline int EndsInWord(const char* name, const char* end, const char* word) {
  const char* letter = word;
  while (*letter != '\0') ++letter;
  while (letter > word) {
    if (end == name) return 0;
    if (*--end != *--letter) return 0;
  }
  return end == name || end[-1] == '-';
}

// The tool that a program's path names, as `cujit run --only` spells it. Empty if there is none.
static inline const char* ToolOfProgram(const char* path) {
  static const struct {
    char word[16];
    char tool[8];
  } kNames[] = {{"nvcc", "nvcc"}, {"ptxas", "ptxas"}, {"ptxas-blackwell", "ptxas"},
                {"gcc", "gcc"},   {"g++", "gcc"},     {"cc", "gcc"},
                {"c++", "gcc"},   {"clang", "clang"}, {"clang++", "clang"}};
  const char* name = path;
  const char* end = path;
  for (; *end != '\0'; ++end) {
    if (*end == '/') name = end + 1;
  }
  const char* version = end;
  while (version > name && (version[-1] == '.' || (version[-1] >= '0' && version[-1] <= '9')))
    --version;
  if (version > name && version < end && version[-1] == '-') end = version - 1;
  for (unsigned i = 0; i < sizeof kNames / sizeof *kNames; ++i) {
    if (EndsInWord(name, end, kNames[i].word)) return kNames[i].tool;
  }
  return "";
}

#endif  // CUJIT_CLIENT_LAUNCHER_COMPILER_NAMES_H_
