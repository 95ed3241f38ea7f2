run_sources = files(
  'cards.c',
  'folder.c',
  'front.c',
  'helper.c',
  'keeper.c',
  'preload.c',
  'reach.c',
  'run.c',
  'sizes.c',
  'witness.c',
)
run = declare_dependency(
  link_with: static_library('run', run_sources, dependencies: gpu),
  dependencies: gpu,
)
