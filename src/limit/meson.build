limit_sources = files(
  'account.c',
  'arrays.c',
  'books.c',
  'caches.c',
  'code.c',
  'contexts.c',
  'cuda_queries.c',
  'devices.c',
  'doors.c',
  'driver.c',
  'fork.c',
  'gpus.c',
  'graph_needs.c',
  'graphs.c',
  'holdings.c',
  'host.c',
  'ledger.c',
  'limit_file.c',
  'linear.c',
  'nvml_queries.c',
  'pools.c',
  'vmm.c',
)

# The oldest symbol version that glibc has on the processor.
oldest_glibc = {'x86_64': 'GLIBC_2.2.5', 'aarch64': 'GLIBC_2.17'}[host_machine.cpu_family()]
libdl_versions = configure_file(input: 'libdl_stub.map.in', output: 'libdl_stub.map',
  configuration: {'OLDEST_GLIBC': oldest_glibc})
libdl_stub = shared_module('dl_stub', 'libdl_stub.c',
  c_args: ['-fno-sanitize=all'],
  link_args: ['-fno-sanitize=all', '-nostdlib', '-Wl,-soname,libdl.so.2',
              '-Wl,--version-script=' + meson.current_build_dir() / 'libdl_stub.map'],
  link_depends: libdl_versions,
)

limit_c_args = ['-fvisibility=hidden']
# -Bsymbolic keeps a program's own functions from standing in for our hooks, and nodelete keeps the hooks that we
# have handed out from being unloaded.
limit_link_args = ['-Wl,-Bsymbolic,-z,nodelete']

# The parts that touch no driver and no file, for unit tests.
limit_parts = declare_dependency(sources: files('limit_file.c'), dependencies: base)
