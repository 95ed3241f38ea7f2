gpu_sources = files(
  'edits.c',
  'ledger_reader.c',
  'limit_files.c',
  'nvml.c',
)
gpu_libraries = [base, cc.find_library('dl', required: false)]
gpu = declare_dependency(
  link_with: static_library('gpu', gpu_sources, dependencies: gpu_libraries),
  dependencies: gpu_libraries,
)
