#pragma once

#include <deque>
#include <span>
#include <vector>

#include "fuzz/generate/terms.h"
#include "fuzz/policy.h"
#include "oracles/capabilities.h"

namespace loopsmith {

struct DraftTensor {
    Tensor declared;
    std::vector<Extent> shape;
    Span span;
    bool read = false;

    [[nodiscard]] bool is_input() const { return declared.role == Role::Input; }
    // An upper bound, which counts an empty dimension as 1.
    [[nodiscard]] std::int64_t elements() const;
};

// A program that is being generated.
class Draft {
public:
    Draft(Random& source, const Capabilities& able, const ProgramPolicy& usual);

    // Starts from a program that was made elsewhere. Its values are guessed, so the result needs checking.
    void adopt(const Program& program);
    // Gives the tensors their roles.
    Program finish() &&;

    [[nodiscard]] bool has_type(Scalar type) const;
    // The program's own type, most of the time.
    Scalar draw_type();
    // At most `room`, if that is 1 or more.
    Extent draw_extent(std::int64_t room);
    std::vector<Extent> draw_shape(std::size_t rank, std::int64_t room);

    // References to tensors stay valid.
    DraftTensor& add_input(Scalar type, std::vector<Extent> shape);
    DraftTensor& add_result(const Value& value, std::span<const Axis> spatial);
    void add_stage(Stage stage) { stages_.push_back(std::move(stage)); }

    [[nodiscard]] std::deque<DraftTensor>& tensors() { return tensors_; }
    [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
    [[nodiscard]] DraftTensor& tensor(std::string_view name);

    Random& random;
    const Capabilities& capabilities;
    const ProgramPolicy policy;

private:
    Scalar any_type();
    Extent draw_size(std::int64_t room);
    DraftTensor& add_tensor(std::string_view letters, Role role, Scalar type, std::vector<Extent> shape);
    [[nodiscard]] Extent extent_of(const Size& size) const;

    std::vector<Size> sizes_;
    std::deque<DraftTensor> tensors_;
    std::vector<Stage> stages_;
    Scalar type_ = Scalar::I32;
    std::size_t columns_ = 0;  // 0: no run-time sizes
};

// Each adds one stage, or for an argmax two.
void add_stage(Draft& draft, bool last);
// An update of what the last stage wrote.
void add_update(Draft& draft);

Program generate_program(Random& random, const Capabilities& capabilities, const ProgramPolicy& policy);
// The program with one more stage at its end. It may not be valid.
Program extend_program(const Program& program, Random& random, const Capabilities& capabilities,
                       const ProgramPolicy& policy);

}  // namespace loopsmith
