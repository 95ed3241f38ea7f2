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

limit_c_args = ['-fvisibility=hidden']
# Before glibc 2.34 the loader's functions are in libdl. -Bsymbolic keeps a program's own functions from
# standing in for our hooks, and nodelete keeps the hooks that we have handed out from being unloaded.
limit_link_args = ['-Wl,--push-state,--no-as-needed,-l:libdl.so.2,--pop-state', '-Wl,-Bsymbolic,-z,nodelete']

# The parts that touch no driver and no file, for unit tests.
limit_parts = declare_dependency(sources: files('limit_file.c'), dependencies: base)
