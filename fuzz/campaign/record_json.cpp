#include "fuzz/campaign/record_json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "fuzz/campaign/files.h"
#include "ir/error.h"

// The JSON type of these files is one of its own, so that its converters cannot meet the worker protocol's.
namespace loopsmith {
namespace {

template <typename Value, typename = void>
struct Stored : nlohmann::adl_serializer<Value> {};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t, double,
                                  std::allocator, Stored>;

template <typename Value>
struct Stored<std::optional<Value>> {
    static void to_json(Json& json, const std::optional<Value>& value) { json = value ? Json(*value) : Json(); }
    static void from_json(const Json& json, std::optional<Value>& value) {
        if (!json.is_null()) value = json.template get<Value>();
    }
};

template <typename Enum, std::optional<Enum> (*named)(std::string_view)>
struct StoredByName {
    static void to_json(Json& json, Enum value) { json = std::string(to_string(value)); }
    static void from_json(const Json& json, Enum& value) {
        const auto& name = json.get_ref<const std::string&>();
        const std::optional<Enum> found = named(name);
        if (!found) throw UserError(fmt::format("'{}' is no verdict or type", name));
        value = *found;
    }
};

template <>
struct Stored<Verdict> : StoredByName<Verdict, verdict_named> {};
template <>
struct Stored<Scalar> : StoredByName<Scalar, scalar_named> {};

#define STORE_FIELDS(Type, ...)                                                     \
    template <>                                                                     \
    struct Stored<Type> {                                                           \
        static void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {   \
            NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__)                      \
        }                                                                           \
        static void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) { \
            NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__)                    \
        }                                                                           \
    }

// NOLINTBEGIN(bugprone-macro-parentheses)
STORE_FIELDS(Buffer, name, type, shape, cells);
STORE_FIELDS(Mismatch, run, expected, actual);
STORE_FIELDS(Traits, verdict, signature, steps, features);
STORE_FIELDS(Blame, step_number, step, pass, before, after);
STORE_FIELDS(Build, target, family, version, library, library_bytes, waived, mode);
STORE_FIELDS(Example, text, traits, detail, shows_natively, mismatch, blame, reproducer, original, origin);
STORE_FIELDS(Finding, key, keyed_by, aliases, build, example, variants, patterns, count, first_seen_seconds, reduced,
             flaky, listed, shared, fixed, id);
STORE_FIELDS(StepTally, tried, applied, refused);
STORE_FIELDS(Tally, cases, native_cases, steps_tried, steps_applied, lifter_disagreements, unrepeated,
             rejected_programs, internal_errors, verdicts, steps);
STORE_FIELDS(TargetRecord, build, tally, reductions, drawn);
STORE_FIELDS(Record, loopsmith_version, seed, shard_count, shards, merged, finished, seconds, job_seconds,
             triage_seconds, targets, problems);
// NOLINTEND(bugprone-macro-parentheses)

std::string write(Json json) {
    json["format"] = folder_format;
    return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Value>
Value read(const std::string& path) {
    const std::string text = read_whole(path);
    try {
        Json json = Json::parse(text);
        if (const int format = json.at("format"); format != folder_format) {
            throw UserError(fmt::format("it has format {}, and this Loopsmith reads format {}", format, folder_format));
        }
        json.emplace("keyed_by", "0.1.0");  // which did not write it
        return json.get<Value>();
    } catch (const Json::exception& error) {
        throw UserError(fmt::format("{}: the file is damaged: {}", path, error.what()));
    } catch (const UserError& error) {
        throw error.in_file(path);
    }
}

}  // namespace

std::string record_json(const Record& record) { return write(record); }
Record read_record(const std::string& path) { return read<Record>(path); }
std::string finding_json(const Finding& finding) { return write(finding); }
Finding read_finding(const std::string& path) { return read<Finding>(path); }

}  // namespace loopsmith
