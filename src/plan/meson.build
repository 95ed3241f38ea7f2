plan_sources = files(
  'openb.c',
  'scenario.c',
)
plan = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: kube),
  dependencies: kube,
)
