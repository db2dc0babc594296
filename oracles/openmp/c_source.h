#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/statement.h"

// Scalar statements as C with OpenMP. The text includes no header, since parsing one costs more than a case does.
// Whoever uses it declares three hooks first:
//     void* ls_allocate(long bytes);   void ls_release(void* memory);   void ls_fail(int check);
namespace loopsmith {

// The types and helpers that the functions use.
std::string_view c_prelude();
std::string_view c_type(Scalar type);
std::string c_literal(Scalar type, Cell value);

struct CFunction {
    // void NAME(const int* sizes, void* const* inputs, void* const* outputs)
    std::string text;
    std::vector<Assert> checks;  // by the number that ls_fail gets
};

// Throws InternalError for what the engine should never make, such as a vector or an unknown name.
CFunction c_function(std::string_view name, const Program& program, const Kernel& kernel);

}  // namespace loopsmith
