#include "server/plan/unit.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "server/formats/ptx.h"
#include "server/formats/text.h"

namespace cujit::plan {
namespace {

absl::Status Clean(Content& content) {
  if (formats::IsBinary(content.bytes)) return absl::OkStatus();
  CUJIT_ASSIGN_OR_RETURN(std::optional<std::string> text, formats::CleanText(content.bytes));
  if (text) content = Content::Own(*std::move(text));
  if (formats::LooksLikePtx(content.bytes)) {
    if (std::optional<std::string> ascii = formats::AsciiPtx(content.bytes))
      content = Content::Own(*std::move(ascii));
  }
  return absl::OkStatus();
}

bool IsName(std::string_view text) {
  return !text.empty() && text.find('\0') == std::string_view::npos;
}

absl::Status TakeSourceParts(const v1::Input& input, const std::shared_ptr<const void>& owner,
                             Unit& unit) {
  if (unit.module.kind != v1::KIND_SOURCE &&
      (!input.headers().empty() || !input.name_expressions().empty())) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is ", formats::Describe(unit.module.kind),
                     ", and only CUDA C++ takes headers and name_expressions"));
  }
  absl::flat_hash_set<std::string_view> names;
  for (const v1::Header& header : input.headers()) {
    if (!IsName(header.name()))
      return absl::InvalidArgumentError("a header has no name, or a NUL byte in it");
    if (!names.insert(header.name()).second)
      return absl::InvalidArgumentError("two headers are called " + header.name());
    absl::StatusOr<std::optional<std::string>> text = formats::CleanText(header.data());
    if (!text.ok()) return WithContext(text.status(), "header " + header.name());
    unit.headers.emplace_back(
        header.name(), *text ? Content::Own(**std::move(text)) : Content{header.data(), owner});
  }
  for (const std::string& expression : input.name_expressions()) {
    if (!IsName(expression))
      return absl::InvalidArgumentError("a name expression is empty or has a NUL byte");
    unit.name_expressions.push_back(expression);
  }
  return absl::OkStatus();
}

absl::Status Read(const v1::Input& input, const std::shared_ptr<const void>& owner, Unit& unit) {
  if (!IsName(unit.name)) return absl::InvalidArgumentError("the name has a NUL byte");
  CUJIT_RETURN_IF_ERROR(Clean(unit.content));
  CUJIT_ASSIGN_OR_RETURN(unit.module, formats::ReadModule(unit.content.bytes));
  if (input.kind() != v1::KIND_UNSPECIFIED && input.kind() != unit.module.kind) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is declared to be ", formats::Describe(input.kind()),
                     ", but its content is ", formats::Describe(unit.module.kind)));
  }
  return TakeSourceParts(input, owner, unit);
}

}  // namespace

Content Content::Own(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

absl::StatusOr<Unit> ReadUnit(std::string name, Content content, const v1::Input& input,
                              const std::shared_ptr<const void>& owner) {
  Unit unit{std::move(name), std::move(content)};
  CUJIT_RETURN_IF_ERROR(WithContext(Read(input, owner, unit), unit.name));
  return unit;
}

absl::StatusOr<Unit> DescribedUnit(const v1::Format& format) {
  if (format.kind() != v1::KIND_PTX && format.kind() != v1::KIND_LTOIR) {
    return absl::InvalidArgumentError("a format must be PTX or LTO-IR");
  }
  formats::Image image{.kind = format.kind()};
  if (!format.version().empty()) {
    const bool ptx = format.kind() == v1::KIND_PTX;
    const std::optional<formats::Version> version = formats::Version::Parse(format.version());
    constexpr formats::Version kFirstWithLtoIr = {11, 0};
    if (!version || (!ptx && *version < kFirstWithLtoIr)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", format.version(), "' is not a version of ", formats::Describe(format.kind()),
          ". Give ", ptx ? "a PTX ISA such as 8.8." : "a CUDA release such as 12.9."));
    }
    (ptx ? image.ptx : image.release) = version;
  }
  return Unit{.name = absl::StrCat("the ", formats::Describe(format.kind())),
              .module = {format.kind(), {formats::Part{.images = {image}}}}};
}

}  // namespace cujit::plan
