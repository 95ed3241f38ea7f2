mps_sources = files(
  'call.c',
  'clients.c',
  'control.c',
  'daemon.c',
  'folders.c',
  'service.c',
  'supervisor.c',
  'upkeep.c',
)
mps = declare_dependency(
  link_with: static_library('mps', mps_sources, dependencies: gpu),
  dependencies: gpu,
)
