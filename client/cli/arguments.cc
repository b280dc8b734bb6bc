#include "client/cli/arguments.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/flag_values.h"
#include "base/version.h"
#include "client/cli/describe.h"
#include "client/cli/entry_flags.h"
#include "client/cli/request_flags.h"
#include "client/launcher/compiler_names.h"

namespace cujit::cli {
namespace {

void AddFormat(CLI::App& app, const std::string& name, v1::Kind kind, const std::string& help,
               Arguments& arguments) {
  AddFlag(app, name, help, [kind, &arguments](const std::string& version) {
    v1::Format& format = arguments.formats.emplace_back();
    format.set_kind(kind);
    if (version != "true") format.set_version(absl::CHexEscape(version));
  });
}

std::set<std::string> ServedTools() {
  return {"clang",     "gcc",   "inductor", "jax",   "nvcc",
          "nvjitlink", "nvrtc", "nvvm",     "ptxas", "triton"};
}

void AddRun(CLI::App& app, Arguments& arguments) {
  CLI::App& sub = *app.add_subcommand(
      "run", "Run a program, unchanged, with its GPU compiles and links going to the daemon");
  sub.usage("cujit run [OPTIONS] -- COMMAND [ARGUMENT...]")
      ->footer("The exit status is the command's.");
  sub.preparse_callback([&](size_t) { arguments.command = Command::kRun; });
  // Bound to the variable itself, an empty name would count as none.
  const auto add_file = [&sub](const std::string& flag, std::optional<std::string>& path,
                               const std::string& help) {
    return sub.add_option_function<std::string>(
        flag, [&path](const std::string& text) { path = text; }, help);
  };
  CLI::Option* summary = sub.add_flag("--summary", arguments.summary,
                                      "At the end, print each tool's hits and compiles, the time "
                                      "saved, and why anything missed or was not served");
  CLI::Option* trace =
      add_file("--trace", arguments.trace,
               "Write a timeline of every process's compiles and waits, for Perfetto")
          ->type_name("FILE");
  CLI::Option* record = sub.add_option("--record", arguments.record,
                                       "Save the requests and their headers, for cujit warm")
                            ->type_name("FILE");
  CLI::Option* export_to =
      add_file("--export", arguments.export_to,
               "At the end, write what the program has used of the cache, as cujit export does")
          ->type_name("FILE");
  sub.add_option("--nvrtc", arguments.nvrtc, "Make the program use this libnvrtc.so")
      ->type_name("PATH");
  const auto add_choice = [&](const std::string& flag, const std::string& help, bool keep) {
    return sub
        .add_option_function<std::vector<std::string>>(
            flag,
            [&arguments, keep](const std::vector<std::string>& named) {
              arguments.tools = ServedTools();
              std::erase_if(*arguments.tools, [&](const std::string& tool) {
                return (std::ranges::count(named, tool) > 0) != keep;
              });
            },
            help)
        ->type_name("TOOL,...")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->transform(CLI::IsMember(ServedTools(), CLI::ignore_case));
  };
  add_choice("--only", "Serve only these", /*keep=*/true)
      ->excludes(add_choice("--skip", "Serve all but these", /*keep=*/false));
  sub.add_flag("--print-env", arguments.print_env,
               "Print the variables that do the same, and run nothing")
      ->excludes(summary)
      ->excludes(trace)
      ->excludes(record)
      ->excludes(export_to);
}

// Takes the command off the end of `cujit run`'s arguments, so that no word of it is parsed.
int TakeCommand(int argc, char** argv, Arguments& arguments) {
  if (argc < 2 || std::string_view(argv[1]) != "run") return argc;
  constexpr std::string_view kWithAValue[] = {"--record", "--export", "--trace",
                                              "--nvrtc",  "--only",   "--skip"};
  int end = 2;
  for (std::string_view word; end < argc && (word = argv[end]).starts_with('-') && word != "--";)
    end += std::ranges::count(kWithAValue, word) > 0 ? 2 : 1;
  if (end < argc)
    arguments.inputs.assign(argv + end + (std::string_view(argv[end]) == "--" ? 1 : 0),
                            argv + argc);
  return std::min(end, argc);
}

// Unless `complete`, a command's options are declared only if it is the one given, which is faster.
void AddCommands(CLI::App& app, Arguments& arguments, bool complete) {
  const auto add = [&](
                       Command command, const std::string& name, const std::string& help,
                       const std::function<void(CLI::App&)>& declare = [](CLI::App&) {}) {
    CLI::App* sub = app.add_subcommand(name, help);
    const auto declare_all = [=, &arguments](size_t) {
      arguments.command = command;
      declare(*sub);
      sub->add_flag("--json", arguments.json, "Print the reply as JSON");
      sub->add_flag("-q,--quiet", arguments.quiet,
                    "Print no reply and no progress, only warnings and errors");
      AddEach(*sub, "--timeout", "TIME", "Give up after this long, as 30s or 2m",
              [&](const std::string& text) {
                arguments.timeout = ParseTime(text).value_or(absl::ZeroDuration());
                if (arguments.timeout == absl::ZeroDuration()) {
                  throw CLI::ValidationError("--timeout: '" + text +
                                             "' is not a time such as 30s or 2m");
                }
              });
    };
    if (complete) return declare_all(0);
    sub->preparse_callback(declare_all);
  };
  const auto add_one_input = [&arguments](CLI::App& sub, const std::string& name,
                                          const std::string& help) {
    sub.add_option(name, arguments.inputs, help)->type_name("")->expected(1)->required();
  };

  add(Command::kCompile, "compile", "Compile or link GPU code",
      [&](CLI::App& sub) { AddCompile(sub, arguments); });
  add(Command::kExplain, "explain", "Say whether that compile would hit, and if not what differs",
      [&](CLI::App& sub) { AddCompile(sub, arguments); });
  AddRun(app, arguments);
  add(Command::kWarm, "warm", "Compile what `cujit run --record` has saved",
      [=, &arguments](CLI::App& sub) {
        add_one_input(sub, "FILE", "The recording");
        AddEach(sub, "--arch", "TEXT", "For these targets, in place of the recorded ones",
                [&](const std::string& text) { arguments.archs.push_back(text); })
            ->delimiter(',')
            ->allow_extra_args();
        AddToolkit(sub, arguments);
      });
  add(Command::kExport, "export", "Write the cache into one file, for import or cujitd --seed",
      [&](CLI::App& sub) {
        sub.add_option("FILE", arguments.output, "The file; - for standard output")
            ->type_name("")
            ->required();
      });
  add(Command::kImport, "import", "Add what such a file holds to the cache",
      [=](CLI::App& sub) { add_one_input(sub, "FILE", "What `cujit export` has written"); });
  add(Command::kPut, "put", "Upload inputs, and print the digests that then stand for them",
      [&](CLI::App& sub) {
        sub.add_option("FILE", arguments.inputs, "Any input, or - for standard input")
            ->type_name("")
            ->required();
      });
  add(Command::kMissing, "missing", "Print those of some digests that the node lacks",
      [&](CLI::App& sub) {
        sub.add_option("DIGEST", arguments.inputs, "64 hex digits")->type_name("")->required();
      });
  add(Command::kFetch, "fetch", "Get an earlier result or an upload by its digest",
      [=, &arguments](CLI::App& sub) {
        add_one_input(sub, "DIGEST", "64 hex digits");
        AddOutput(sub, arguments);
      });
  add(Command::kCaps, "caps", "Show what the node has, and which format to send",
      [&](CLI::App& sub) {
        sub.add_option("ADDRESS", arguments.inputs,
                       "Ask these daemons, and show what all of them accept")
            ->type_name("")
            ->delimiter(',');
        AddToolkit(sub, arguments);
      });
  add(Command::kCanLink, "can-link", "Say whether inputs would link, without compiling",
      [&](CLI::App& sub) {
        AddFormat(sub, "--ltoir", v1::KIND_LTOIR,
                  "Suppose an input of LTO-IR; --ltoir=13.0 says from which CUDA", arguments);
        AddFormat(sub, "--ptx", v1::KIND_PTX,
                  "Suppose an input of PTX; --ptx=9.0 says of which ISA", arguments);
        AddRequest(sub, arguments);
      });
  add(Command::kFindLib, "find-lib", "Show where a device library is", [&](CLI::App& sub) {
    AddEach(sub, "NAME", "", "device, nvshmem_device, nccl_device or cudadevrt",
            [&](const std::string& text) { AddLibrary(text, arguments); })
        ->required();
    AddEach(sub, "--form", "archive|ltoir|bitcode", "Only this form", [&](const std::string& text) {
      for (v1::Library& library : *arguments.request.mutable_libraries())
        library.set_form(FormOf(text));
    });
    AddEach(sub, "--arch", "TEXT", "The target. Default: the node's GPU",
            [&](const std::string& text) {
              arguments.request.mutable_options()->set_arch(absl::CHexEscape(text));
            });
    AddToolkit(sub, arguments);
  });
  add(Command::kInspect, "inspect", "Show the target, kernels and unresolved symbols of GPU code",
      [=](CLI::App& sub) {
        add_one_input(sub, "FILE",
                      "A file, the digest of an earlier result, or - for standard input");
      });
  add(Command::kList, "ls", "List what the cache holds for you",
      [&](CLI::App& sub) { AddList(sub, arguments); });
  add(Command::kShow, "show", "Show all that is known of some entries",
      [&](CLI::App& sub) { AddShow(sub, arguments); });
  add(Command::kRemove, "rm", "Remove the entries that `cujit ls` lists for the same arguments",
      [&](CLI::App& sub) { AddRemove(sub, arguments); });
  add(Command::kStats, "stats", "Show the daemon's counters");
  add(Command::kClear, "clear", "Empty the cache");
  add(Command::kStart, "start", "Start the daemon, unless it is running");
  add(Command::kStop, "stop", "Stop the daemon, once it has finished its requests");
  add(Command::kDoctor, "doctor",
      "Say what on this machine would be served, and what to do about the rest");
  CLI::App& help = *app.add_subcommand("help", "Describe a command");
  help.add_option("COMMAND", "Default: list them all")->type_name("");
  help.add_flag("--man", "Print the man page");
  app.add_subcommand("completion",
                     "Print a shell's completion, as for source <(cujit completion bash)")
      ->add_option("SHELL")
      ->type_name("bash|zsh")
      ->required();
}

// For help and completion, once they have been parsed.
std::string Describe(const CLI::App& app) {
  const CLI::App& given = *app.get_subcommands().front();
  if (given.get_name() == "completion") {
    const auto shell = given.get_option("SHELL")->as<std::string>();
    if (shell != "bash" && shell != "zsh")
      throw CLI::ValidationError("'" + shell + "' is not one of bash, zsh");
    return shell == "bash" ? BashCompletion(app) : ZshCompletion(app);
  }
  return ManPage(app);
}

// `help COMMAND` is `COMMAND --help`.
void RespellHelp(const CLI::App& app, std::vector<std::string>& words) {
  if (words.empty() || words[0] != "help" || (words.size() > 1 && words[1].starts_with('-')))
    return;
  if (words.size() > 1 && app.get_subcommand_no_throw(words[1]) == nullptr)
    throw CLI::ValidationError("there is no command '" + words[1] + "'");
  words = words.size() > 1 ? std::vector<std::string>{words[1], "--help"}
                           : std::vector<std::string>{"--help"};
}

void Complete(Arguments& arguments) {
  if (arguments.command == Command::kRun && arguments.inputs.empty() && !arguments.print_env)
    throw CLI::ValidationError("run needs a command: cujit run -- python train.py");
  if (arguments.json && arguments.output == "-")
    throw CLI::ValidationError("--json and -o - both want standard output");
  if (arguments.command == Command::kCanLink && arguments.inputs.empty() &&
      arguments.formats.empty()) {
    throw CLI::ValidationError("can-link needs files, --ltoir or --ptx");
  }
  if (arguments.command == Command::kFetch && arguments.output.empty() && !arguments.json) {
    throw CLI::ValidationError("fetch needs -o OUT");
  }
  if (arguments.command == Command::kRemove && arguments.list.filter().ByteSizeLong() == 0)
    throw CLI::ValidationError(
        "rm needs an ID, or a condition such as --tool. `cujit clear` removes all.");
  const bool compiles =
      arguments.command == Command::kCompile || arguments.command == Command::kExplain;
  if (compiles && arguments.inputs.empty() && arguments.variants.empty())
    throw CLI::RequiredError("FILE");
  CompleteRequest(arguments);
}

}  // namespace

std::variant<Arguments, ExitStatus> ParseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Compiles GPU code once for every process on a node.", "cujit");
  app.footer(
      "`cujit nvcc ARGUMENT...` is short for `cujit run -- nvcc ARGUMENT...`, and so for ptxas, "
      "gcc, clang and any program's path.\n\n"
      "Exit status: 0 done or yes, 1 rejected, not found or no, 2 wrong usage, 3 the service "
      "failed.");
  app.set_version_flag("--version", absl::StrCat("cujit ", kVersion));
  app.require_subcommand(0, 1);
  try {
    // As a build system's launcher, which is also put before compilers that cujit does not know.
    if (argc > 1 && (*ToolOfProgram(argv[1]) != '\0' ||
                     (absl::StrContains(argv[1], '/') && access(argv[1], X_OK) == 0))) {
      arguments.command = Command::kRun;
      arguments.inputs.assign(argv + 1, argv + argc);
      return arguments;
    }
    const std::string_view first = argc > 1 ? argv[1] : "";
    const bool describes = first == "help" || first == "completion";
    AddCommands(app, arguments, /*complete=*/describes);
    arguments.words.assign(argv + std::min(argc, 2), argv + argc);
    std::vector<std::string> words = {argv + std::min(argc, 1),
                                      argv + TakeCommand(argc, argv, arguments)};
    if (!words.empty() &&
        (words[0] == "compile" || words[0] == "explain" || words[0] == "can-link"))
      words = InOwnSpelling(words, words[0] == "can-link");
    RespellHelp(app, words);
    std::ranges::reverse(words);  // As CLI11 wants them.
    app.parse(words);
    if (app.get_subcommands().empty()) {
      std::cerr << app.help();
      return kWrongUsage;
    }
    if (describes) {
      std::cout << Describe(app) << std::flush;
      return std::cout.good() ? kDone : kNo;
    }
    Complete(arguments);
  } catch (const CLI::Error& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  return arguments;
}

absl::StatusOr<Arguments> ParseVariant(const Arguments& common,
                                       const std::vector<std::string>& line) {
  Arguments arguments;
  try {
    CLI::App app;
    app.set_help_flag();
    AddCompile(app, arguments);
    app.add_flag("--json,-q,--quiet");
    app.add_option("--timeout");
    std::vector<std::string> words = common.words;
    words.insert(words.end(), line.begin(), line.end());
    words = InOwnSpelling(words, /*can_link=*/false);
    std::ranges::reverse(words);
    app.parse(words);
    CompleteRequest(arguments);
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
  return arguments;
}

}  // namespace cujit::cli
