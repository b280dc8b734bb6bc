#include "client/common/python_sites.h"

#include "client/common/system.h"

namespace cujit::common {
namespace {

std::string PrefixOf(std::string_view interpreter) {
  return std::string(FolderOf(FolderOf(interpreter)));
}

// From pyvenv.cfg's lines of "name = value".
std::string Setting(const std::string& text, std::string_view name) {
  for (const std::string& line : Split(text, '\n')) {
    const size_t value = line.find_first_not_of(" =", name.size());
    if (line.starts_with(name) && value != std::string::npos && value > name.size())
      return line.substr(value, line.find_last_not_of(" \r") + 1 - value);
  }
  return "";
}

}  // namespace

std::vector<std::string> PythonSites(const std::string& interpreter, const std::string& version) {
  std::vector<std::string> sites;
  const auto add = [&](const std::string& prefix) {
    for (const char* lib : {"/lib/", "/lib64/"}) {
      for (const std::string& name : NamesIn(prefix + lib, "python3")) {
        if (!version.empty() && name != "python3" && name != "python" + version &&
            name != "python" + version + "t")
          continue;
        for (const char* folder : {"/site-packages", "/dist-packages"})
          sites.push_back(std::string(prefix).append(lib).append(name).append(folder));
      }
    }
  };
  std::string base = PrefixOf(RealPath(interpreter));
  if (const std::string venv = TextOf(PrefixOf(interpreter) + "/pyvenv.cfg"); !venv.empty()) {
    add(PrefixOf(interpreter));
    if (Setting(venv, "include-system-site-packages") != "true") return sites;
    base = FolderOf(Setting(venv, "home"));
  }
  if (Variable("PYTHONNOUSERSITE").empty())
    add(Variable("PYTHONUSERBASE").empty() ? std::string(Variable("HOME")) + "/.local"
                                           : std::string(Variable("PYTHONUSERBASE")));
  if (base == "/usr") add("/usr/local");  // Where pip installs for a distribution's Python.
  add(base);
  return sites;
}

}  // namespace cujit::common
