sim_gpu_include = include_directories('.')

sim_machine = static_library('sim_machine',
  files('machine/description.c', 'machine/physical.c', 'machine/probe.c'),
  dependencies: [base, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
)

sim_library = {
  'soversion': '1',
  'link_whole': sim_machine,
  'dependencies': [base, dependency('threads')],
  'gnu_symbol_visibility': 'hidden',
  # Internal calls must not reach a preloaded library. A thread's exit runs code of ours, so we stay loaded.
  'link_args': ['-Wl,-Bsymbolic', '-Wl,-z,nodelete', '-Wl,--exclude-libs,libbase.a'],
}

sim_cuda_library = shared_library('cuda',
  files(
    'cuda/about.c',
    'cuda/address.c',
    'cuda/array.c',
    'cuda/array_size.c',
    'cuda/capture.c',
    'cuda/code.c',
    'cuda/context.c',
    'cuda/current.c',
    'cuda/device.c',
    'cuda/entry.c',
    'cuda/event.c',
    'cuda/executable.c',
    'cuda/graph.c',
    'cuda/graph_memory.c',
    'cuda/host.c',
    'cuda/limit.c',
    'cuda/linear.c',
    'cuda/object.c',
    'cuda/pointer.c',
    'cuda/pool.c',
    'cuda/pool_calls.c',
    'cuda/sharing.c',
    'cuda/stream.c',
    'cuda/vmm.c',
  ),
  kwargs: sim_library,
)
sim_nvml_library = shared_library('nvidia-ml', files('nvml/device.c', 'nvml/processes.c'), kwargs: sim_library)

# For programs that link the card. They include cuda_api.h or nvml_api.h.
sim_cuda = declare_dependency(link_with: sim_cuda_library, include_directories: [sim_gpu_include, src_include])
sim_nvml = declare_dependency(link_with: sim_nvml_library, include_directories: [sim_gpu_include, src_include])

executable('card-usage', 'card_usage.c', dependencies: sim_nvml)
