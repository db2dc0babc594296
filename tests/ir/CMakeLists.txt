loopsmith_test(ir_tests loopsmith_ir absl::strings)
